//! Hashes, digests and encryption.

use std::sync::Arc;

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use arrow::array::Int32Array;
use sha2::Digest;
use skep_types::hash::Hash;
use skep_types::{HiveType, Result};

use crate::Typed;
use crate::call::Call;
use crate::function::{Function, scalar};
use crate::recipe::Door;

const AES_BLOCK: usize = 16;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("hash([a, ...])", "Java's hash code of the values.", |mut call, context| {
        // This hash is older than Hive's zoneless timestamps, and still takes one as an instant.
        for position in 0..call.args.len() {
            if *call.ty(position) == HiveType::Timestamp {
                call = call.cast(position, &HiveType::TimestampLocalTz, context)?;
            }
        }
        hash(call, Hash::Java, |code| code)
    }),
    scalar("murmur_hash([a, ...])", "The Murmur3 hash code that places a row in its bucket.", |call, _| {
        hash(call, Hash::Murmur, |code| code)
    }),
    scalar("crc32(BINARY data)", "The CRC-32 checksum.", |call, _| {
        call.map(|row| Some(i64::from(crc32fast::hash(row.bytes(0)?))))
    }),
    scalar("md5(BINARY data)", "The MD5 digest, in hexadecimal.", |call, _| {
        call.map_text(|row| Some(digest::<md5::Md5>(row.bytes(0)?).into()))
    }),
    scalar("sha1(BINARY data)", "The SHA-1 digest, in hexadecimal.", |call, _| {
        call.map_text(|row| Some(digest::<sha1::Sha1>(row.bytes(0)?).into()))
    })
    .also(&["sha"]),
    scalar(
        "sha2(BINARY data, INT bits)",
        "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits, in hexadecimal.",
        |call, _| {
            call.map_text(|row| {
                let digest = match row.int(1)? {
                    224 => digest::<sha2::Sha224>,
                    0 | 256 => digest::<sha2::Sha256>,
                    384 => digest::<sha2::Sha384>,
                    512 => digest::<sha2::Sha512>,
                    _ => return None,
                };
                Some(digest(row.bytes(0)?).into())
            })
        },
    ),
    scalar(
        "aes_encrypt(BINARY data, BINARY key)",
        "The data under AES in ECB mode with PKCS #5 padding. NULL unless the key has 16, 24 or 32 bytes.",
        |call, _| {
            call.map_bytes(|row| {
                let data = row.bytes(0)?;
                let padding = AES_BLOCK - data.len() % AES_BLOCK;
                aes([data, &[padding as u8; AES_BLOCK][..padding]].concat(), row.bytes(1)?, true)
            })
        },
    ),
    scalar(
        "aes_decrypt(BINARY data, BINARY key)",
        "The reverse of aes_encrypt. NULL if the key is wrong.",
        |call, _| {
            call.map_bytes(|row| {
                let mut data = aes(row.bytes(0)?.to_vec(), row.bytes(1)?, false)?;
                let padding = *data.last().filter(|padding| (1..=AES_BLOCK as u8).contains(padding))?;
                data.split_off(data.len() - usize::from(padding)).iter().all(|byte| *byte == padding).then_some(data)
            })
        },
    ),
];

fn hash(call: Call, hash: Hash, finish: impl Fn(i32) -> i32 + Send + Sync + 'static) -> Result<Typed> {
    let types = call.types();
    call.kernel(HiveType::Int, move |inputs| {
        let codes = hash.of_rows(inputs.rows, inputs.all_expanded()?.iter().zip(&types));
        Ok(Arc::new(Int32Array::from_iter_values(codes.into_iter().map(&finish))))
    })
}

/// The bucket that Hive would put a row in, for a table with this `bucketing_version`.
pub fn bucket_number(keys: Vec<Typed>, buckets: u32, version: u8) -> Result<Typed> {
    let _binding = Door::Bucket { buckets, version }.enter(&keys);
    let call = Call::new(format!("bucket_v{version}_of_{buckets}"), keys);
    let rule = if version == 1 { Hash::Java } else { Hash::Murmur };
    hash(call, rule, move |code| ((code & i32::MAX) as u32 % buckets.max(1)) as i32)
}

pub(super) fn digest<D: Digest>(data: &[u8]) -> String {
    hex::encode(D::digest(data))
}

fn aes(data: Vec<u8>, key: &[u8], encrypts: bool) -> Option<Vec<u8>> {
    fn run<C>(mut data: Vec<u8>, key: &[u8], encrypts: bool) -> Option<Vec<u8>>
    where
        C: KeyInit + BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt,
    {
        let cipher = C::new_from_slice(key).ok()?;
        let (blocks, []) = Array::<u8, U16>::slice_as_chunks_mut(&mut data) else { return None };
        if encrypts {
            cipher.encrypt_blocks(blocks)
        } else {
            cipher.decrypt_blocks(blocks)
        }
        Some(data)
    }
    match key.len() {
        16 => run::<Aes128>(data, key, encrypts),
        24 => run::<Aes192>(data, key, encrypts),
        _ => run::<Aes256>(data, key, encrypts),
    }
}
