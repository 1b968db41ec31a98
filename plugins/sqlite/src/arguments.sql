-- These exist only if calls have arguments. An address is text, in hexadecimal.
CREATE TABLE call_arguments (correlation INTEGER, position INTEGER, name TEXT, value);

-- A row for each call that exchanges data. A send or receive has no sequence; `peer` is its other end, or a root.
CREATE TABLE collective_records (
    correlation INTEGER, function_id INTEGER, communicator TEXT, rank INTEGER, ranks INTEGER, sequence INTEGER,
    count INTEGER, type_id INTEGER, peer INTEGER, bytes INTEGER
);
CREATE TABLE collective_dispatches (correlation INTEGER, dispatch INTEGER);

-- One with no kernel has no times, and one with several has a row for each.
CREATE VIEW collectives AS
SELECT f.text AS name, communicator, rank, ranks, sequence, count, t.text AS type, peer, bytes, c.correlation,
    dispatch, gpu, start, end, duration
FROM collective_records c LEFT JOIN texts f ON f.id = function_id LEFT JOIN texts t ON t.id = type_id
    LEFT JOIN collective_dispatches USING (correlation) LEFT JOIN dispatches d ON d.id = dispatch;
