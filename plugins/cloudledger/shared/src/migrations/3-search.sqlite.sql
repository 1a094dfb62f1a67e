-- The customer search index. See src/search/index.rs. It stores its content, since the option that
-- would save that, contentless_delete, keeps a SQLite older than 3.43 from reading every table.
CREATE VIRTUAL TABLE cloudledger_search USING fts5(
    terms, detail = none, columnsize = 0, tokenize = ascii, prefix = '1 2 3'
);
CREATE TABLE cloudledger_search_counts (term TEXT PRIMARY KEY, customers INTEGER NOT NULL) WITHOUT ROWID;

-- The triggers run inside other programs, whose SQLite may lack FTS5, so they touch only this
-- table. It has no constraint, which could make their statements fail.
CREATE TABLE cloudledger_search_changes (position INTEGER PRIMARY KEY, customer_id TEXT);
INSERT INTO cloudledger_search_changes (customer_id) SELECT id FROM customers;

CREATE TRIGGER cloudledger_search_insert AFTER INSERT ON customers BEGIN
    INSERT INTO cloudledger_search_changes (customer_id) VALUES (new.id);
END;
CREATE TRIGGER cloudledger_search_update AFTER UPDATE OF id, name, email, company ON customers BEGIN
    INSERT INTO cloudledger_search_changes (customer_id) SELECT old.id UNION SELECT new.id;
END;
CREATE TRIGGER cloudledger_search_delete AFTER DELETE ON customers BEGIN
    INSERT INTO cloudledger_search_changes (customer_id) VALUES (old.id);
END;

-- The customers whose ids give no key in the search index. Every search reads them all.
CREATE INDEX cloudledger_search_strays ON customers (id)
    WHERE NOT (id GLOB 'C[0-9]*' AND id NOT GLOB 'C*[^0-9]*' AND length(id) <= 18);
