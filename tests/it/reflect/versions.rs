//! Versions and upgrades.

use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Options, Reflect, Shared, from_slice};

use super::{convert, everywhere};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct V1 {
    size: u8,
}

#[serde_hdf5::storage(version = 2, from = V1)]
#[derive(Clone, Debug, Serialize, Deserialize)]
struct V2 {
    width: u8,
}

#[serde_hdf5::storage(version = 3, from = V2)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
#[serde(deny_unknown_fields)]
struct V3 {
    /// Twice the old width.
    #[serde(rename = "w")]
    width: u16,
}

impl From<V1> for V2 {
    fn from(old: V1) -> Self {
        Self {
            width: old.size + 1,
        }
    }
}

impl TryFrom<V2> for V3 {
    type Error = &'static str;

    fn try_from(old: V2) -> Result<Self, Self::Error> {
        if old.width == 0 {
            Err("a width of 0")
        } else {
            Ok(Self {
                width: 2 * u16::from(old.width),
            })
        }
    }
}

#[test]
fn old_versions_load_through_the_chain_wherever_they_are() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Buffered<T> {
        Holder { inner: T },
    }
    fn check<T: Clone + Serialize>(old: T) {
        let new = V3 { width: 4 };
        assert_eq!(convert::<V3>(&old).unwrap(), new);
        assert_eq!(
            convert::<Vec<Option<V3>>>(vec![Some(&old); 100]).unwrap(),
            vec![Some(new.clone()); 100]
        );
        let compound = Options::new()
            .layout("", serde_hdf5::Layout::Compound)
            .to_vec(&vec![&old; 3])
            .unwrap();
        assert_eq!(from_slice::<Vec<V3>>(&compound).unwrap()[2], new);
        assert_eq!(
            *convert::<Shared<V3>>(Shared::new(serde_hdf5::to_value(&old).unwrap()))
                .unwrap()
                .read(),
            new
        );
        assert_eq!(
            convert::<Buffered<V3>>(Buffered::Holder { inner: &old }).unwrap(),
            Buffered::Holder { inner: new.clone() }
        );
        assert_eq!(
            serde_json::from_value::<V3>(serde_json::to_value(&old).unwrap()).unwrap(),
            new
        );
    }
    check(V1 { size: 1 });
    check(V2 { width: 2 });
    check(V3 { width: 4 });
    everywhere(&vec![V3 { width: 1 }]);
    assert!(
        convert::<V3>(V2 { width: 0 })
            .unwrap_err()
            .to_string()
            .contains("a width of 0")
    );
    let error = convert::<(V2,)>((V3 { width: 1 },)).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (
            ErrorKind::Version,
            "/0: the file has version 3 of `V2`, and this program knows version 2".into()
        )
    );
}

#[test]
fn a_versioned_type_can_be_generic_recursive_or_an_enum() {
    #[serde_hdf5::storage(version = 1)]
    #[derive(Debug, Serialize, Deserialize)]
    enum List<T> {
        End,
        Item {
            #[hdf5(dataset)]
            value: T,
            next: Box<List<T>>,
        },
    }
    everywhere(&(0..35u8).fold(List::End, |next, value| List::Item {
        value,
        next: Box::new(next),
    }));
    let long = (0..100u8).fold(List::End, |next, value| List::Item {
        value,
        next: Box::new(next),
    });
    assert_eq!(
        format!("{:?}", convert::<List<u8>>(&long).unwrap()),
        format!("{long:?}")
    );
}

#[test]
fn a_type_without_a_version_refuses_a_later_one() {
    #[derive(Debug, Deserialize)]
    struct Plain {
        #[serde(rename = "width")]
        _width: u8,
    }
    let errors = [
        convert::<Plain>(V2 { width: 1 }).unwrap_err(),
        convert::<Vec<Plain>>([V2 { width: 1 }].to_vec()).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| {
        error
            .to_string()
            .ends_with("version 2 of `Plain`, and this program knows version 1")
    }));
}

#[test]
fn text_sets_a_versioned_type_as_its_present_version() {
    let mut layers = vec![V3 { width: 1 }];
    layers.set_parameter_from_str("0", "{w: 7}").unwrap();
    assert_eq!(layers, [V3 { width: 7 }]);
}
