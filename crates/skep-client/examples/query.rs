use skep_client::{Result, Session};

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "jdbc:hive2://localhost:10000/default".into());
    let session = Session::connect(&url.parse()?).await?;
    let mut operation = session.execute("SELECT upper('hive'), 6 * 7").await?;
    while let Some(batch) = operation.fetch().await? {
        for row in batch.rows() {
            println!("{:?}", row.collect::<Vec<_>>()); // prints [Text("HIVE"), Integer(42)]
        }
    }
    session.close().await
}
