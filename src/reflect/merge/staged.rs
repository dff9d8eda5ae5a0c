//! What the first walk through a value leaves for the second.
//!
//! A table of a million rows has millions of parts. So the new values are kept unboxed, in a queue
//! for each type, and what happens to a part takes two bits.

use std::any::Any;
use std::collections::VecDeque;

/// What the second walk does with one part of the value.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Keep,
    /// It takes the next value of its type.
    Replace,
    /// The actions for its own parts follow.
    Enter,
}

const ACTION_BITS: usize = 2;
const ACTIONS_PER_BYTE: usize = 8 / ACTION_BITS;
/// A queue grows by blocks of at most this size, so that it never has much room to spare.
const BLOCK_BYTES: usize = 16 << 10;

/// The position of an action that is decided after those that follow it.
pub(super) struct OpenAction(usize);

#[derive(Default)]
pub(super) struct Staged {
    /// They are in the order in which the walks meet the parts.
    actions: Vec<u8>,
    action_count: usize,
    actions_taken: usize,
    /// Each is a [`Queue`] of another type.
    queues: Vec<Box<dyn Any>>,
}

struct Queue<T> {
    blocks: VecDeque<VecDeque<T>>,
}

impl Staged {
    pub(super) fn open_action(&mut self) -> OpenAction {
        let position = self.action_count;
        self.action_count += 1;
        self.actions
            .resize(self.action_count.div_ceil(ACTIONS_PER_BYTE), 0);
        OpenAction(position)
    }

    pub(super) fn decide(&mut self, OpenAction(position): OpenAction, action: Action) {
        let shift = position % ACTIONS_PER_BYTE * ACTION_BITS;
        self.actions[position / ACTIONS_PER_BYTE] |= (action as u8) << shift;
    }

    /// Notes that the next part stays as it is.
    pub(super) fn keep(&mut self) {
        let open = self.open_action();
        self.decide(open, Action::Keep);
    }

    pub(super) fn next_action(&mut self) -> Action {
        let position = self.actions_taken;
        self.actions_taken += 1;
        let shift = position % ACTIONS_PER_BYTE * ACTION_BITS;
        let code = self.actions[position / ACTIONS_PER_BYTE] >> shift & 0b11;
        [Action::Keep, Action::Replace, Action::Enter][usize::from(code)]
    }

    pub(super) fn push_value<T: 'static>(&mut self, value: T) {
        let blocks = &mut self.queue::<T>().blocks;
        match blocks.back_mut() {
            Some(last) if last.len() * size_of::<T>() < BLOCK_BYTES / 2 => last.push_back(value),
            Some(last) if last.len() < last.capacity() => last.push_back(value),
            _ => blocks.push_back(VecDeque::from([value])),
        }
    }

    pub(super) fn next_value<T: 'static>(&mut self) -> T {
        let blocks = &mut self.queue::<T>().blocks;
        if blocks.front().is_some_and(VecDeque::is_empty) {
            blocks.pop_front();
        }
        let value = blocks.front_mut().and_then(VecDeque::pop_front);
        value.expect("both walks meet the same parts")
    }

    fn queue<T: 'static>(&mut self) -> &mut Queue<T> {
        let found = self.queues.iter().position(|queue| queue.is::<Queue<T>>());
        let position = found.unwrap_or(self.queues.len());
        if found.is_none() {
            let blocks = VecDeque::new();
            self.queues.push(Box::new(Queue::<T> { blocks }));
        }
        let queue = self.queues[position].downcast_mut();
        queue.expect("it was found by its type")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_each_type_come_back_in_order() {
        let mut staged = Staged::default();
        for number in 0..10_000u32 {
            staged.push_value(number);
            staged.push_value(number.to_string());
            staged.push_value(());
        }
        for number in 0..10_000u32 {
            assert_eq!(staged.next_value::<String>(), number.to_string());
            assert_eq!(staged.next_value::<u32>(), number);
            staged.next_value::<()>();
        }
    }
}
