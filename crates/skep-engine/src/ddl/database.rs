//! CREATE, ALTER and DROP DATABASE.

use skep_hiveql::ast::{AlterDatabase, CreateDatabase};
use skep_metastore::{Change, Database, TableName};
use skep_types::{Error, Result};
use skep_warehouse::Removal;

use crate::engine::DEFAULT_DATABASE;
use crate::job::Job;
use crate::properties::owns_files;
use crate::session::Relation;
use crate::transaction::{Dropped, Transaction};

impl Job {
    pub fn create_database(&self, create: &CreateDatabase) -> Result<()> {
        let name = &create.name;
        super::check_name(name, "database")?;
        let default_folder = self.warehouse().default_database_folder(name);
        let folder = create.location.as_ref().map_or(Ok(default_folder), |path| self.resolve(path))?;
        let managed = create.managed_location.as_ref().map(|path| self.resolve(path)).transpose()?;
        let database = Database {
            name: name.clone(),
            comment: create.comment.clone(),
            location: folder.uri().into(),
            managed_location: managed.map(|folder| folder.uri().into()),
            owner: self.session.user.clone(),
            owner_type: "USER".into(),
            properties: create.properties.iter().cloned().collect(),
        };
        self.transact_at(&[self.warehouse().database_folder(name), folder.clone()], vec![], |transaction| {
            match self.warehouse().metastore().database(name)? {
                Some(_) if create.if_not_exists => Ok(()),
                Some(_) => Err(Error::execution(format!("Database {name} already exists"))),
                None => {
                    transaction.files.create_folder(&folder)?;
                    put_database(transaction, database.clone())
                }
            }
        })
    }

    /// A new location is where later tables go. No files move.
    pub fn alter_database(&self, name: &str, change: &AlterDatabase) -> Result<()> {
        self.transact_at(&[self.warehouse().database_folder(name)], vec![], |transaction| {
            let mut database = self.session.existing_database(name)?;
            match change {
                AlterDatabase::SetProperties(properties) => database.properties.extend(properties.iter().cloned()),
                AlterDatabase::SetOwner(owner) => {
                    (database.owner, database.owner_type) = (owner.name.clone(), owner.kind.into())
                }
                AlterDatabase::SetLocation(path) => database.location = self.resolve(path)?.uri().into(),
                AlterDatabase::SetManagedLocation(path) => {
                    database.managed_location = Some(self.resolve(path)?.uri().into())
                }
            }
            put_database(transaction, database)
        })
    }

    pub fn drop_database(&self, name: &str, if_exists: bool, cascade: bool) -> Result<()> {
        if name == DEFAULT_DATABASE {
            return Err(Error::semantic("Can not drop default database"));
        }
        self.transact_at(&[self.warehouse().database_folder(name)], vec![], |transaction| {
            if self.warehouse().metastore().database(name)?.is_none() && self.ignores_missing(if_exists) {
                return Ok(());
            }
            let database = self.session.existing_database(name)?;
            let mut tables = Vec::new();
            for (store, temporary) in self.session.stores() {
                for (table, _) in store.table_names(name)? {
                    let table = store.table(&TableName { database: name.into(), table })?;
                    tables.extend(table.map(|table| Relation::new(table, temporary)));
                }
            }
            if !cascade && !tables.is_empty() {
                return Err(Error::execution(format!(
                    "Database {name} is not empty. One or more tables exist. CASCADE drops them too"
                )));
            }
            // An external table's files stay, and so does any folder around them.
            let owners = tables.iter().filter(|table| owns_files(table));
            let parts = owners.map(|table| (table.name.clone(), table.temporary, None)).collect();
            let dropped = Dropped { database: Some(name.into()), parts };
            for uri in std::iter::once(&database.location).chain(&database.managed_location) {
                transaction.remove_folder(uri, Removal::Trash, &dropped)?;
            }
            tables.iter().try_for_each(|table| transaction.drop_table(table, false, &dropped))?;
            transaction.files.change(Change::DropDatabase(name.into()));
            Ok(())
        })
    }
}

fn put_database(transaction: &mut Transaction<'_>, database: Database) -> Result<()> {
    if database.managed_location.as_ref() == Some(&database.location) {
        return Err(Error::semantic("Managed and external locations for database cannot be the same"));
    }
    transaction.files.change(Change::PutDatabase(database));
    Ok(())
}
