//! The flags that say which buckets and name nodes a process may reach.

use clap::Args;
use skep_engine::StoreOptions;

use crate::Result;

#[derive(Args)]
pub struct Stores {
    /// Keep the warehouse, and all paths without a scheme, in s3://BUCKET[/PREFIX] or hdfs://HOST:PORT[/PREFIX]
    #[arg(long, env = "SKEP_DEFAULT_FS", value_name = "URI")]
    default_fs: Option<String>,
    /// Let statements reach this bucket or name node too, or only a prefix in it
    #[arg(long = "file-system", env = "SKEP_FILE_SYSTEM", value_delimiter = ',', value_name = "URI")]
    file_systems: Vec<String>,
    /// The S3 server, if it is not Amazon's. Keys and region come from the AWS_* variables
    #[arg(long, env = "SKEP_S3_ENDPOINT", value_name = "URL")]
    s3_endpoint: Option<String>,
    /// Without keys in the environment, ask AWS for those of this machine's, container's or pod's role
    #[arg(long, env = "SKEP_S3_ROLE")]
    s3_role: bool,
}

impl Stores {
    /// Makes the stores' files reachable from this process. Call it once, before any file is opened.
    pub fn mount(&self) -> Result<()> {
        // Compose sets a variable to nothing where it has no value for it.
        let is_given = |value: &String| !value.is_empty();
        let options = StoreOptions {
            default_fs: self.default_fs.clone().filter(is_given),
            file_systems: self.file_systems.iter().filter(|uri| is_given(uri)).cloned().collect(),
            s3_endpoint: self.s3_endpoint.clone().filter(is_given),
            s3_role: self.s3_role,
        };
        Ok(options.mount()?)
    }
}
