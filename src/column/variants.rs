//! Rows as the variants of an enum, also where their type has not said that they are.
//!
//! A file does not tell a unit variant from its name, nor a variant with data from a struct of one
//! field. So rows that come from a file show an enum only by looking like one.

use std::collections::HashSet;

use super::{ColumnContent, View};

pub(crate) struct Variants<'a> {
    /// The name of each row's variant.
    pub names: Vec<&'a str>,
    /// The variants without data.
    pub units: HashSet<&'a str>,
    /// The others, each with the data of its rows.
    pub data: Vec<(&'a str, View<'a>)>,
}

impl<'a> View<'a> {
    /// It is `None` unless each row is a variant, a string or a struct of one field, and a name always
    /// stands for the same variant.
    pub(crate) fn as_variants(self) -> Option<Variants<'a>> {
        let mut names = Vec::with_capacity(self.len());
        let mut units = HashSet::new();
        for row in self.rows().map(View::narrow) {
            if let Some(name) = row.label(0) {
                units.insert(name);
                names.push(name);
                continue;
            }
            let [(name, _)] = row.named_data()[..] else {
                return None;
            };
            names.push(name);
        }

        let data: Vec<_> = self
            .parts()
            .into_iter()
            .flat_map(View::named_data)
            .collect();
        let mut all = units.clone();
        let are_distinct = data.iter().all(|&(name, _)| all.insert(name));
        let can_be_tags = all.iter().all(|name| !name.contains('\0'));
        (are_distinct && can_be_tags).then_some(Variants { names, units, data })
    }

    /// The variants with data or the fields that any of the rows has.
    fn named_data(self) -> Vec<(&'a str, Self)> {
        match self.content() {
            ColumnContent::Record(record) => {
                let fields = self.fields(record);
                fields
                    .map(|(field, values)| (&*field.name, values))
                    .collect()
            }
            _ => self
                .variants()
                .filter(|(_, data)| !data.is_empty())
                .collect(),
        }
    }
}
