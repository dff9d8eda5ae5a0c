//! The progress bar of `convert`, which appears only on a terminal.

use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_hdf5::Options;

const TEMPLATE: &str = "{wide_bar} {bytes} of {total_bytes}, {eta} left";

/// The bar disappears when this is dropped.
pub struct ConversionBar(ProgressBar);

impl ConversionBar {
    /// The size of the input stands in for the total until a better figure is known.
    pub fn new(input_size: u64) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(input_size).with_style(style);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Makes everything that is done with these settings move the bar.
    pub fn follow(&self, options: Options) -> Options {
        // Finding the total takes a walk over the file, which is wasted if nobody sees the bar.
        if self.0.is_hidden() {
            return options;
        }
        let bar = self.0.downgrade();
        options.progress_with_total(move |done, total| {
            if let Some(bar) = bar.upgrade() {
                if let Some(total) = total {
                    bar.set_length(total);
                }
                bar.set_position(done);
            }
            ControlFlow::Continue(())
        })
    }

    /// Sets the total for reads in pieces, where the library knows none.
    pub fn set_total(&self, bytes: u64) {
        self.0.set_length(bytes);
    }
}
