//! From a URL to a store and a key.

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectStore};
use url::Url;

use super::failure::bad_settings;
use super::settings::check_variables;
use crate::base::error::{Error, Result, bail, error};
use crate::base::process::PerProcess;

/// An object that may or may not exist. Making one sends no request.
pub(super) struct RemoteObject {
    service: Service,
    base: Url,
    /// The connections of a store are served by threads, which a child of `fork` does not have.
    stores: PerProcess<Result<Box<dyn ObjectStore>>>,
    pub key: Key,
}

#[derive(Clone, Copy, PartialEq)]
enum Service {
    S3,
    Google,
    Azure,
    Web,
}

impl Service {
    fn of(url: &str) -> Result<Self> {
        let (scheme, _) = url.split_once("://").unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => Ok(Self::S3),
            "gs" => Ok(Self::Google),
            "az" | "azure" | "abfs" | "abfss" => Ok(Self::Azure),
            "http" | "https" => Ok(Self::Web),
            _ => bail!(
                Invalid,
                "expected a URL that starts with s3://, gs://, az://, https:// or http://"
            ),
        }
    }

    fn check_settings(self) -> Result<()> {
        match self {
            Self::S3 => check_variables("AWS_"),
            Self::Google => check_variables("GOOGLE_"),
            Self::Azure => check_variables("AZURE_"),
            Self::Web => Ok(()),
        }
    }
}

impl RemoteObject {
    pub(super) fn for_writing(url: &str) -> Result<Self> {
        if Service::of(url)? == Service::Web {
            bail!(
                Unsupported,
                "a web server can only be read; s3://, gs:// and az:// can be written"
            );
        }
        Self::for_reading(url)
    }

    pub(super) fn for_reading(url: &str) -> Result<Self> {
        let service = Service::of(url)?;
        let (base, key) = match service {
            // The whole URL is sent as it is, with any signature in its query.
            Service::Web => (url, Key::default()),
            _ => split_at_key(url)?,
        };
        let base = Url::parse(base).map_err(|cause| error!(Invalid, "this is no URL: {cause}"))?;
        if base.password().is_some() {
            bail!(Unsupported, "a URL cannot hold a password");
        }
        service.check_settings()?;
        let object = Self {
            service,
            base,
            stores: PerProcess::new(),
            key,
        };
        object.store()?;
        Ok(object)
    }

    pub(super) fn store(&self) -> Result<&dyn ObjectStore> {
        let build = || build_store(self.service, self.base.clone()).map_err(bad_settings);
        match self.stores.get_or_init(build) {
            Ok(store) => Ok(&**store),
            Err(error) => Err(Error::new(error.kind(), error.message())),
        }
    }
}

/// The URL of the bucket, and the key in it.
///
/// The key is the user's text, as in the stores' own tools. A parser of URLs would cut it at `#`,
/// and would decode `%20` and resolve `..`.
fn split_at_key(url: &str) -> Result<(&str, Key)> {
    let parts: Vec<&str> = url.splitn(4, '/').collect();
    let text = match parts[..] {
        [_scheme, "", bucket, text] if is_bucket_name(bucket) && !text.is_empty() => text,
        _ => bail!(
            Invalid,
            "expected a bucket and a key, as in s3://models/run.h5"
        ),
    };
    // Parsing drops a slash at either end, which would name another object.
    match Key::parse(text) {
        Ok(key) if key.as_ref() == text => Ok((&url[..url.len() - text.len()], key)),
        _ => bail!(
            Invalid,
            "a key cannot have a control character, or a part that is empty, `.` or `..`"
        ),
    }
}

/// Azure's URLs may name the account too, as in `container@account.dfs.core.windows.net`.
fn is_bucket_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_@".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

fn build_store(service: Service, base: Url) -> object_store::Result<Box<dyn ObjectStore>> {
    Ok(match service {
        Service::S3 => Box::new(AmazonS3Builder::from_env().with_url(base).build()?),
        Service::Google => Box::new(
            GoogleCloudStorageBuilder::from_env()
                .with_url(base)
                .build()?,
        ),
        Service::Azure => Box::new(MicrosoftAzureBuilder::from_env().with_url(base).build()?),
        Service::Web => {
            let client = ClientOptions::new().with_allow_http(base.scheme() == "http");
            let builder = HttpBuilder::new().with_client_options(client);
            Box::new(builder.with_url(base).build()?)
        }
    })
}
