BEGIN;
CREATE TABLE notes (text TEXT, incomplete INT);
CREATE TABLE ranks (rank INTEGER PRIMARY KEY, host TEXT, computing_ns INT, waiting_ns INT, transfer_ns INT,
  unknown_ns INT);
CREATE TABLE sites (id INTEGER PRIMARY KEY, function TEXT, routine TEXT, file TEXT, line INT, module TEXT);
CREATE TABLE communicators (id INTEGER PRIMARY KEY, name TEXT, size INT);

CREATE TABLE call_rows (id INTEGER PRIMARY KEY, rank INT, thread INT, site INT, enter_ns INT, leave_ns INT,
  count INT, depth INT, unfinished INT);
CREATE VIEW calls AS
  SELECT c.id, rank, thread, function, enter_ns, leave_ns, leave_ns - enter_ns AS time_ns, count, depth,
         unfinished, site, routine, file, line
  FROM call_rows c LEFT JOIN sites s ON s.id = site;

CREATE TABLE messages (sender INT, receiver INT, tag INT, bytes INT, communicator INT, send_ns INT, post_ns INT,
  receive_ns INT, send_call INT);
CREATE TABLE collectives (call INT, rank INT, kind TEXT, communicator INT, series INT, ordinal INT, root INT,
  bytes_sent INT, bytes_received INT, start_ns INT, end_ns INT);
CREATE TABLE transfers (call INT, rank INT, kind TEXT, target INT, window_name TEXT, bytes_sent INT,
  bytes_received INT);
CREATE TABLE file_accesses (call INT, rank INT, kind TEXT, path TEXT, file_offset INT, bytes INT);
CREATE TABLE counters (call INT, rank INT, name TEXT, change INT);
CREATE TABLE phases (rank INT, thread INT, name TEXT, begin_ns INT, end_ns INT);

CREATE TABLE wait_rows (rank INT, thread INT, kind TEXT, time_ns INT, begin_ns INT, end_ns INT, site INT,
  cause_rank INT, cause_site INT, cause_ns INT);
CREATE VIEW waits AS
  SELECT w.*, s.function, s.file, s.line, c.function AS cause_function, c.file AS cause_file,
         c.line AS cause_line
  FROM wait_rows w LEFT JOIN sites s ON s.id = site LEFT JOIN sites c ON c.id = cause_site;
CREATE TABLE causes (kind TEXT, ranks TEXT, gain_ns INT, routine TEXT, file TEXT, line INT, text TEXT);

CREATE TABLE stacks (id INTEGER PRIMARY KEY, caller INT, routine TEXT, file TEXT, line INT, module TEXT);
CREATE TABLE sample_rows (rank INT, tid INT, main INT, end_ns INT, time_ns INT, state TEXT, in_mpi INT,
  stack INT, charged INT, path TEXT);
CREATE TABLE routine_counters (routine TEXT, file TEXT, line INT, module TEXT, name TEXT, value NUMERIC, mixed INT,
  too_low INT);
CREATE VIEW samples AS
  SELECT p.*, routine, file, line FROM sample_rows p LEFT JOIN stacks s ON s.id = charged;
