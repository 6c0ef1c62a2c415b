//! The macro that opens a region, and the guard that closes it.

use std::marker::PhantomData;

/// Counts from here until the guard that it gives is dropped, under a name that is any `&str`.
///
/// Regions nest, work on any thread and need no set-up. `pmcount::report()` gives their counts.
/// Without the feature `record`, a region compiles to nothing.
///
/// ```
/// fn parse(text: &str) -> usize {
///     let _region = pmcount::region!("parse");
///     text.split_whitespace().count()
/// }
///
/// assert_eq!(parse("two words"), 2);
/// # #[cfg(feature = "record")]
/// println!("{}", pmcount::report());
/// ```
#[macro_export]
macro_rules! region {
    ($name:literal $(,)?) => {
        $crate::record::Region::enter_literal($name)
    };
    ($name:expr $(,)?) => {
        $crate::record::Region::enter($name)
    };
}

/// An open region, from [`region!`](crate::region). It stays on its thread:
///
/// ```compile_fail,E0277
/// let region = pmcount::region!("parse");
/// std::thread::spawn(move || drop(region));
/// ```
#[derive(Debug)]
#[must_use = "a region ends when it is dropped; keep it with `let _region = ...`"]
pub struct Region {
    #[cfg(feature = "record")]
    visit: Option<super::regions::Visit>,
    not_send: PhantomData<*const ()>,
}

impl Region {
    #[doc(hidden)]
    #[inline(always)]
    #[cfg_attr(not(feature = "record"), expect(unused_variables))]
    pub fn enter(name: &str) -> Self {
        Self {
            #[cfg(feature = "record")]
            visit: super::regions::enter(name),
            not_send: PhantomData,
        }
    }

    /// Text that lives for ever is known by its address, which is quicker than hashing it.
    #[doc(hidden)]
    #[inline(always)]
    #[cfg_attr(not(feature = "record"), expect(unused_variables))]
    pub fn enter_literal(name: &'static str) -> Self {
        Self {
            #[cfg(feature = "record")]
            visit: super::regions::enter_literal(name),
            not_send: PhantomData,
        }
    }
}

impl Drop for Region {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(feature = "record")]
        super::regions::leave(self.visit);
    }
}
