//! Checking the environment variables that configure a store.
//!
//! object_store puts some of them into its requests unchecked, and panics there on a slip as small as
//! a line break after a key.

use std::env;

use url::Url;

use crate::base::error::{Result, bail};

/// How the names end of the variables that become a part of a host name or of a header.
const WORD_VARIABLES: [&str; 6] = [
    "_REGION",
    "_ACCESS_KEY_ID",
    "_ACCESS_KEY",
    "_TOKEN",
    "_ACCOUNT_NAME",
    "_TENANT_ID",
];
/// The same for those that are the URL of a server.
const URL_VARIABLES: [&str; 6] = [
    "AWS_ENDPOINT",
    "_ENDPOINT_URL",
    "_ENDPOINT_URL_S3",
    "_ENDPOINT_URL_STS",
    "_STORAGE_ENDPOINT",
    "_BASE_URL",
];

/// Checks the variables whose names start with `prefix`. An error never quotes a value.
pub(super) fn check_variables(prefix: &str) -> Result<()> {
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if !name.starts_with(prefix) {
            continue;
        }
        let value = value.to_string_lossy();
        let is_among = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let is_one_word = value.chars().all(|character| character.is_ascii_graphic());
        if (is_among(&WORD_VARIABLES) || is_among(&URL_VARIABLES)) && !is_one_word {
            bail!(
                Invalid,
                "the variable {name} holds a space, a line break or a character that is not ASCII"
            );
        }
        if is_among(&URL_VARIABLES) && !is_web_url(&value) {
            bail!(
                Invalid,
                "the variable {name} must be a URL that starts with https:// or http://"
            );
        }
    }
    Ok(())
}

fn is_web_url(text: &str) -> bool {
    let has_scheme = text.starts_with("https://") || text.starts_with("http://");
    has_scheme && Url::parse(text).is_ok()
}
