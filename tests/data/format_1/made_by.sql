-- Run by skep as first released, which was killed among the file moves of the last statement.
-- metastore.sql is a dump of its metastore.db. Never make this folder again with a newer skep.
CREATE DATABASE shop COMMENT '商店' WITH DBPROPERTIES ('team' = 'bees');
USE shop;
CREATE TABLE people (
  id INT, name VARCHAR(20) NOT NULL ENABLE COMMENT 'in full', tags MAP<STRING, ARRAY<INT>>, score DECIMAL(5,2) DEFAULT 1.5,
  CONSTRAINT people_key PRIMARY KEY (id) DISABLE NOVALIDATE
) COMMENT 'who buys' ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' TBLPROPERTIES ('kept' = 'yes');
INSERT INTO people SELECT 1, 'Ann', map('a', array(1, 2)), 9.25 UNION ALL SELECT 2, '蜂', map('b', array(3)), NULL;
ANALYZE TABLE people COMPUTE STATISTICS FOR COLUMNS;
CREATE TABLE visits (id INT, seen TIMESTAMP) PARTITIONED BY (day STRING) STORED AS PARQUET;
INSERT INTO visits VALUES (1, '2024-05-01 10:00:00.123456789', '2024/05'), (2, NULL, NULL);
ALTER TABLE visits SET FILEFORMAT ORC;
INSERT INTO visits VALUES (2, '2024-06-01 00:00:00', '2024/06');
CREATE TABLE bucketed (id INT) CLUSTERED BY (id) SORTED BY (id DESC) INTO 2 BUCKETS;
INSERT INTO bucketed VALUES (1), (2), (3), (4), (5);
CREATE EXTERNAL TABLE outside (line STRING) LOCATION '/data/outside';
INSERT INTO outside VALUES ('kept elsewhere');
CREATE VIEW visitors AS SELECT p.name, v.day FROM people p JOIN visits v ON p.id = v.id;
CREATE MATERIALIZED VIEW total AS SELECT count(*) AS people FROM people;
CREATE TABLE stock (item STRING) PARTITIONED BY (shelf INT);
INSERT INTO stock VALUES ('old a', 1), ('old b', 2);
INSERT OVERWRITE TABLE stock VALUES ('new a', 1), ('new b', 2), ('new c', 3);
