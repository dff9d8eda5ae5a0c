//! Running statistics, such as those of a `BatchNorm`.
//!
//! burn keeps their last update aside until the next step, and its visitors do not see it. A save
//! would miss that update, and after a load it would overwrite what has been loaded.

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::Tensor;

pub(crate) fn apply_pending_updates(module: &impl Module) {
    // This is the only call that applies them. It copies no tensor, but sets each that is not set yet.
    drop(module.valid());
}

/// Whether a module may have updates. A fresh one has none, and a load need not set its parameters to
/// random numbers first.
pub(crate) fn may_have_run(module: &impl Module) -> bool {
    let mut usage = Usage::default();
    module.visit(&mut usage);
    usage.has_trainable_values || !usage.has_unset_parameters
}

/// The signs of whether a module has been run. burn sets a parameter when it is first used.
#[derive(Default)]
struct Usage {
    has_trainable_values: bool,
    has_unset_parameters: bool,
}

impl ModuleVisitor for Usage {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if !param.is_initialized() {
            self.has_unset_parameters = true;
        } else if param.is_require_grad() {
            self.has_trainable_values = true;
        }
    }
}
