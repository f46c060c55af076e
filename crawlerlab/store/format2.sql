-- Turns the tables of format 1 into those of format 2. A new column comes last, as in schema.sql.

ALTER TABLE visit ADD COLUMN detail TEXT;
