-- PostgreSQL keeps its own indexes current, so this stays empty and upkeep is never due.
CREATE TABLE cloudledger_search_changes (customer_id TEXT);

CREATE INDEX cloudledger_search_order ON customers (length(id), id);
CREATE INDEX cloudledger_search_name ON customers (lower(name), length(id), id);
CREATE INDEX cloudledger_search_email ON customers (lower(email), length(id), id);
CREATE INDEX cloudledger_search_company ON customers (lower(company), length(id), id);

DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    -- With the usual list of 4 MB of pending entries, the planner prefers to walk every customer.
    CREATE INDEX cloudledger_search ON customers USING gin (name gin_trgm_ops, email gin_trgm_ops, company gin_trgm_ops)
        WITH (gin_pending_list_limit = 64);
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file OR undefined_object THEN
    RAISE WARNING 'pg_trgm cannot be used (%), so a search for part of a name scans the customers', SQLERRM;
END
$$;
