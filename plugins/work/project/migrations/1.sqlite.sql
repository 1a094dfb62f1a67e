-- AUTOINCREMENT keeps a deleted task's id from passing to a new one.
CREATE TABLE sprints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'todo' CHECK (status IN ('todo', 'in_progress', 'done')),
    owner_id INTEGER REFERENCES users (id),
    sprint_id INTEGER REFERENCES sprints (id)
);

CREATE INDEX tasks_by_owner ON tasks (owner_id, id);
CREATE INDEX tasks_by_sprint ON tasks (sprint_id, id);
