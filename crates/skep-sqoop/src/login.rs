//! The flags that every tool has: where the database is, and who logs in.

use std::path::Path;

use clap::Args;
use skep_client::shell::read_password;
use skep_types::Result;

use crate::address::{Address, Vendor};
use crate::{Hive, failure};

#[derive(Args)]
pub struct Login {
    /// jdbc:mysql://HOST[:PORT]/DATABASE or jdbc:postgresql://HOST[:PORT]/DATABASE
    #[arg(long, value_name = "URL")]
    connect: String,
    /// The user of the database
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// Its password, which other users of this machine can then see
    #[arg(long, group = "secret", allow_hyphen_values = true)]
    password: Option<String>,
    /// Read the password from this local file, or if there is none, from this file of the warehouse
    #[arg(long, group = "secret", value_name = "FILE")]
    password_file: Option<String>,
    /// Ask for the password
    #[arg(short = 'P', group = "secret")]
    ask_for_password: bool,
    /// A setting of MapReduce or YARN, which has no effect here
    #[arg(short = 'D', value_name = "KEY=VALUE", hide = true)]
    cluster_settings: Vec<String>,
    /// For PostgreSQL: --schema NAME
    #[arg(last = true, value_name = "EXTRA")]
    extra: Vec<String>,
}

impl Login {
    pub(crate) fn address(&self, hive: Option<&Hive>) -> Result<Address> {
        let is_for_cluster = |key: &&str| key.starts_with("mapred") || key.starts_with("yarn.");
        let mut keys = self.cluster_settings.iter().filter_map(|setting| setting.split('=').next());
        if let Some(key) = keys.find(|key| !is_for_cluster(key) || key.contains("compress")) {
            return Err(failure(format!("-D {key} is not supported")));
        }
        let mut address = Address::parse(&self.connect)?;
        match &self.extra[..] {
            [] => {}
            [flag, name] if flag == "--schema" => address.schema = Some(name.clone()),
            [flag, ..] => return Err(failure(format!("After --, only --schema NAME is supported, not {flag} …"))),
        }
        if address.schema.is_some() && address.vendor == Vendor::MySql {
            return Err(failure("MySQL has no schemas: name the database in the URL"));
        }
        address.user = self.username.clone().or(address.user);
        address.password = self.given_password(hive)?.or(address.password);
        Ok(address)
    }

    pub(crate) fn needs_warehouse(&self) -> bool {
        self.password_file.as_ref().is_some_and(|file| !Path::new(file.trim_start_matches("file://")).exists())
    }

    fn given_password(&self, hive: Option<&Hive>) -> Result<Option<String>> {
        if self.ask_for_password {
            return read_password("Enter password: ").map(Some).map_err(failure);
        }
        let Some(file) = &self.password_file else { return Ok(self.password.clone()) };
        let text = match hive.filter(|_| self.needs_warehouse()) {
            Some(hive) => {
                hive.files.read(&hive.resolve(file)?, 1 << 20).and_then(|bytes| std::io::read_to_string(&*bytes))
            }
            None => std::fs::read_to_string(file.trim_start_matches("file://")),
        };
        let text = text.map_err(|error| failure(format!("Cannot read {file}: {error}")))?;
        Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
    }
}
