//! What the reflection layer says about a value: its type, version, hints and identity.

use std::any::Any;

use super::column::{Key, Kind, SharedValue, inside};
use super::{Mark, Serializer};
use crate::error::{Result, error};
use crate::options::Hint;

impl Serializer {
    /// Marks the value that is pushed next.
    pub(crate) fn mark(&mut self, mark: &Mark) {
        self.slot = self.store.columns.push_mark(self.slot, mark);
    }

    /// Pushes a field's value under its hint.
    #[inline]
    pub(crate) fn hinted<T: ?Sized + serde::Serialize>(&mut self, mut hint: Hint, value: &T) -> Result<()> {
        hint.description = hint.description.filter(|_| self.options.descriptions);
        let outer = self.hint;
        if hint != Hint::default() {
            self.hint = hint.over(outer);
            self.mark(&Mark::Hint(hint));
        }
        let result = self.put(self.slot, value);
        self.hint = outer;
        result
    }

    /// Pushes a value that others may hold too; `push` is called only when it is first met.
    pub(crate) fn shared(
        &mut self,
        address: usize,
        holder: impl FnOnce() -> Box<dyn Any>,
        push: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let slot = self.slot;
        let number = match self.shared.get(&address) {
            Some(&number) => number,
            None => {
                let (number, before) = (self.store.shared.len(), self.store.large);
                self.slot = self.store.columns.add(None);
                self.store.shared.push(SharedValue { column: self.slot, uses: 0, large: None, _holder: holder() });
                self.shared.insert(address, number);
                self.entered.push(None);
                push(self)?;
                self.entered.pop();
                // Stored inline, it would take the mark of the shared value inside it for its own.
                let content = self.store.view(self.store.shared[number].column).unhinted();
                self.store.shared[number].uses = usize::from(matches!(content.kind(), Kind::Shared(_)));
                self.store.shared[number].large = Some(self.store.large - before);
                number
            }
        };
        let value = &mut self.store.shared[number];
        value.large.ok_or_else(|| error!(Cycle, "a shared value contains itself"))?;
        value.uses += 1;
        let part = self.store.columns.row(slot, Key::Shared);
        inside!(self.store.columns[part], Kind::Shared(numbers) => numbers.push(number));
        Ok(())
    }
}
