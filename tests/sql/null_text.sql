-- A value that is spelled as the table's NULL would read back as NULL.
CREATE TABLE plain (word STRING, words ARRAY<STRING>);
INSERT INTO plain SELECT '\\N', array('a');
--! column word is '\N', the text for NULL
INSERT INTO plain SELECT 'a', array('b', '\\N');
--! column words is '\N', the text for NULL
INSERT INTO plain SELECT '\\Nx', array(' \\N', NULL);
SELECT word, words[0], words[1] FROM plain;
--> \\Nx |  \\N | NULL

CREATE TABLE by_column ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe' STORED AS RCFILE
AS SELECT '\\N' AS word;
--! the text for NULL
CREATE TABLE minus_one ROW FORMAT DELIMITED NULL DEFINED AS '-1' AS SELECT -1 AS n;
--! column n is '-1', the text for NULL

-- An escape keeps it.
CREATE TABLE backslash ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\' AS SELECT '\\N' AS word;
SELECT word FROM backslash;
--> \\N
CREATE TABLE spelled ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '^' NULL DEFINED AS 'null'
AS SELECT 'null' AS word, CAST(NULL AS STRING) AS nothing;
dfs -cat /user/hive/warehouse/$DB.db/spelled/000000_0;
--> n^ull,null
SELECT * FROM spelled;
--> null | NULL

-- An empty text for NULL asks for the two to be one.
CREATE TABLE blank ROW FORMAT DELIMITED NULL DEFINED AS '' AS SELECT '' AS word, 1 AS n;
SELECT * FROM blank;
--> NULL | 1

SET skep.text.check=false;
INSERT OVERWRITE TABLE plain SELECT '\\N', array('a');
SELECT word FROM plain;
--> NULL
