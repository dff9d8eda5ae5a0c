//! Who may read and write a file on Unix, as the entries of a POSIX access control list. A mode is a
//! list of three entries.

/// The kinds of entry, as Linux numbers them.
const OWNER: u16 = 0x01;
const NAMED_USER: u16 = 0x02;
const GROUP: u16 = 0x04;
const NAMED_GROUP: u16 = 0x08;
/// The most that any entry gives, but for those of the owner and of the others.
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;

/// What an entry that names nobody has for its ID. So has one whose ID this user namespace lacks.
const NO_ID: u32 = u32::MAX;
const ALL_RIGHTS: u16 = 0o7;
/// What stands before the entries in the extended attribute.
const VERSION: [u8; 4] = 2u32.to_le_bytes();

pub(super) struct Rights(Vec<Entry>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Entry {
    kind: u16,
    rights: u16,
    id: u32,
}

impl Rights {
    pub(super) fn of_mode(mode: u32) -> Self {
        let entry = |(kind, shift): (u16, u32)| Entry {
            kind,
            rights: (mode >> shift) as u16 & ALL_RIGHTS,
            id: NO_ID,
        };
        Self([(OWNER, 6), (GROUP, 3), (OTHERS, 0)].map(entry).into())
    }

    pub(super) fn decode(attribute: &[u8]) -> Self {
        let entries = attribute.get(VERSION.len()..).unwrap_or_default();
        Self(bytemuck::pod_collect_to_vec(entries))
    }

    /// The extended attribute, unless the mode says it all.
    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        self.of(MASK)?;
        Some([&VERSION, bytemuck::cast_slice(&self.0)].concat())
    }

    pub(super) fn mode(&self) -> u32 {
        let group = self.of(MASK).or(self.of(GROUP));
        let [owner, group, others] =
            [self.of(OWNER), group, self.of(OTHERS)].map(|rights| u32::from(rights.unwrap_or(0)));
        owner << 6 | group << 3 | others
    }

    /// Narrows them for a file that has another group than the one that they were meant for.
    pub(super) fn change_group(&mut self) {
        // The old group's members are now among the others.
        let of_old_group = self.masked(self.of(GROUP).unwrap_or(0));
        self.limit(&[OTHERS], of_old_group);
        // The new group's members were among the others, or in a group that is named.
        for entry in self.0.clone() {
            if matches!(entry.kind, NAMED_GROUP | OTHERS) {
                self.limit(&[GROUP], entry.rights);
            }
        }
    }

    /// Takes out the entries that cannot be written in this user namespace. Whoever they were for must
    /// not gain by falling under another one.
    pub(super) fn drop_unmapped(&mut self) {
        let is_unmapped =
            |entry: &mut Entry| matches!(entry.kind, NAMED_USER | NAMED_GROUP) && entry.id == NO_ID;
        let unmapped: Vec<Entry> = self.0.extract_if(.., is_unmapped).collect();
        for entry in unmapped {
            let fallbacks: &[u16] = match entry.kind {
                NAMED_USER => &[GROUP, NAMED_GROUP, OTHERS],
                _ => &[OTHERS],
            };
            self.limit(fallbacks, self.masked(entry.rights));
        }
    }

    fn of(&self, kind: u16) -> Option<u16> {
        let entry = self.0.iter().find(|entry| entry.kind == kind)?;
        Some(entry.rights)
    }

    fn masked(&self, rights: u16) -> u16 {
        rights & self.of(MASK).unwrap_or(ALL_RIGHTS)
    }

    fn limit(&mut self, kinds: &[u16], most: u16) {
        for entry in &mut self.0 {
            if kinds.contains(&entry.kind) {
                entry.rights &= most;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_gains_by_a_change_of_group() {
        for (before, after) in [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)] {
            let mut rights = Rights::of_mode(before);
            rights.change_group();
            assert_eq!(rights.mode(), after, "{before:o}");
        }
    }

    #[test]
    fn a_user_who_was_kept_out_by_name_stays_out_without_that_entry() {
        let mut rights = Rights::of_mode(0o644);
        let entry = |kind, rights| Entry {
            kind,
            rights,
            id: NO_ID,
        };
        rights.0.extend([entry(NAMED_USER, 0), entry(MASK, 0o4)]);
        rights.drop_unmapped();
        let remaining = [NAMED_USER, GROUP, OTHERS].map(|kind| rights.of(kind));
        assert_eq!(remaining, [None, Some(0), Some(0)]);
    }
}
