//! The error that a statement ends in, with the code and SQLSTATE that Hive's clients look at.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The text is not HiveQL.
    Parse,
    /// The statement cannot be run as written. Holds Hive's number for the mistake, where it has one.
    Semantic(Option<u16>),
    /// Hive can do this and skep cannot.
    Unsupported,
    /// The statement failed while running: bad data, a missing file, a full disk.
    Execution,
    /// A bug in skep.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub const TABLE_NOT_FOUND: u16 = 10001;
    pub const COLUMN_NOT_FOUND: u16 = 10004;
    pub const FUNCTION_NOT_FOUND: u16 = 10011;
    pub const DATABASE_NOT_FOUND: u16 = 10072;

    pub fn parse(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Parse, message: message.into() }
    }

    pub fn semantic(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Semantic(None), message: message.into() }
    }

    pub fn numbered(code: u16, message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Semantic(Some(code)), message: message.into() }
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unsupported, message: message.into() }
    }

    pub fn execution(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Execution, message: message.into() }
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Internal, message: message.into() }
    }

    pub fn code(&self) -> i32 {
        match self.kind {
            ErrorKind::Semantic(Some(code)) => code.into(),
            ErrorKind::Parse | ErrorKind::Semantic(None) | ErrorKind::Unsupported => 40000,
            ErrorKind::Execution | ErrorKind::Internal => 1,
        }
    }

    pub fn sql_state(&self) -> &'static str {
        match self.kind {
            ErrorKind::Semantic(Some(Self::TABLE_NOT_FOUND)) => "42S02",
            ErrorKind::Parse | ErrorKind::Semantic(_) | ErrorKind::Unsupported => "42000",
            ErrorKind::Execution | ErrorKind::Internal => "08S01",
        }
    }
}

/// What Hive prints after `FAILED: `.
impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.message;
        match self.kind {
            ErrorKind::Parse => write!(out, "ParseException {message}"),
            ErrorKind::Semantic(Some(code)) => write!(out, "SemanticException [Error {code}]: {message}"),
            ErrorKind::Semantic(None) | ErrorKind::Unsupported => write!(out, "SemanticException {message}"),
            ErrorKind::Execution => write!(out, "Execution Error. {message}"),
            ErrorKind::Internal => write!(out, "Execution Error. This is a bug in skep: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::execution(error.to_string())
    }
}
