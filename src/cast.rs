//! Casts justified by type identity: how generic serde code reaches the typed fast paths.
//!
//! `typeid::of` ignores lifetimes. So each cast here goes to a type that has no lifetime at all, or
//! to a reference to one that lives no longer than the argument. Callers inside this crate must
//! name targets without lifetime parameters; `'static` alone would admit `&'static T`.

use std::any::TypeId;
use std::mem::{ManuallyDrop, transmute_copy};

#[inline(always)]
pub(crate) fn same<A: ?Sized, B: ?Sized + 'static>() -> bool {
    typeid::of::<A>() == TypeId::of::<B>()
}

/// `value` as a `B`, if it is one.
#[inline(always)]
pub(crate) fn owned<A, B: 'static>(value: A) -> Result<B, A> {
    if !same::<A, B>() {
        return Err(value);
    }
    // SAFETY: `A` is `B`, which has no lifetimes, and the original is not dropped.
    Ok(unsafe { transmute_copy(&ManuallyDrop::new(value)) })
}

/// `value` as the `B` that generic code is expected to return, if it is one.
#[inline(always)]
pub(crate) fn returned<A: 'static, B>(value: A) -> Option<B> {
    // SAFETY: `B` is `A`, which has no lifetimes, and the original is not dropped.
    same::<B, A>().then(|| unsafe { transmute_copy(&ManuallyDrop::new(value)) })
}

/// The `B` that `value` is, or is a shared reference to.
#[inline(always)]
pub(crate) fn borrowed<A: ?Sized, B: ?Sized + 'static>(value: &A) -> Option<&B> {
    if same::<A, B>() {
        // SAFETY: `A` is `B`, so `&A` is `&B`.
        Some(unsafe { transmute_copy::<&A, &B>(&value) })
    } else if same::<A, &B>() {
        // SAFETY: `A` is `&'x B` for some `'x` that outlives the borrow of `value`.
        Some(unsafe { *std::ptr::from_ref(value).cast::<&B>() })
    } else {
        None
    }
}

/// The `B` that `value` is a unique reference to.
#[inline(always)]
pub(crate) fn reborrowed<A, B: 'static>(value: &mut A) -> Option<&mut B> {
    // SAFETY: `A` is `&'x mut B` for some `'x` that outlives the borrow of `value`, and the result
    // is a reborrow through it.
    same::<A, &mut B>().then(|| unsafe { &mut **std::ptr::from_mut(value).cast::<&mut B>() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_accept_only_the_same_type() {
        assert_eq!(owned::<_, Vec<u8>>(vec![1u8]), Ok(vec![1]));
        assert_eq!(owned::<_, Vec<u8>>(vec![1i8]), Err(vec![1]));
        assert_eq!(returned::<_, String>(String::from("a")), Some("a".into()));
        assert_eq!(returned::<_, Vec<u8>>(String::from("a")), None);

        let numbers = [1.0f32, 2.0];
        assert_eq!(borrowed::<[f32], [f32]>(&numbers), Some(&numbers[..]));
        assert_eq!(borrowed::<&[f32], [f32]>(&&numbers[..]), Some(&numbers[..]));
        assert_eq!(borrowed::<&[f32], [u32]>(&&numbers[..]), None);

        let mut text = String::new();
        reborrowed::<_, String>(&mut &mut text).unwrap().push('a');
        assert!(reborrowed::<_, String>(&mut text).is_none());
        assert_eq!(text, "a");
    }
}
