-- The readable side of a trace: each view shows a *_records table with text in place of ids.

CREATE VIEW api_calls AS
SELECT t.process_id, t.tid, c.start_ns, c.start_ns + c.duration_ns AS end_ns, c.duration_ns,
       n.text AS name, c.correlation, c.result
FROM call_records c
JOIN threads t ON t.id = c.thread_id
JOIN strings n ON n.id = c.name_id;

CREATE VIEW kernels AS
SELECT q.process_id, q.device, q.stream, k.start_ns, k.start_ns + k.duration_ns AS end_ns,
       k.duration_ns, n.text AS name, s.grid_x, s.grid_y, s.grid_z, s.block_x, s.block_y,
       s.block_z, s.static_shared_bytes, s.dynamic_shared_bytes, s.registers, k.correlation,
       k.graph
FROM kernel_records k
JOIN streams q ON q.id = k.stream_id
JOIN kernel_shapes s ON s.id = k.shape_id
JOIN strings n ON n.id = s.name_id;

CREATE VIEW copies AS
SELECT q.process_id, q.device, q.stream, r.start_ns, r.start_ns + r.duration_ns AS end_ns,
       r.duration_ns, k.text AS kind, r.bytes, s.text AS source, d.text AS destination,
       r.correlation
FROM transfer_records r
JOIN streams q ON q.id = r.stream_id
JOIN strings k ON k.id = r.kind_id
LEFT JOIN strings s ON s.id = r.source_id
LEFT JOIN strings d ON d.id = r.destination_id
WHERE k.text <> 'memset';

CREATE VIEW memsets AS
SELECT q.process_id, q.device, q.stream, r.start_ns, r.start_ns + r.duration_ns AS end_ns,
       r.duration_ns, r.bytes, d.text AS destination, r.correlation
FROM transfer_records r
JOIN streams q ON q.id = r.stream_id
JOIN strings k ON k.id = r.kind_id
LEFT JOIN strings d ON d.id = r.destination_id
WHERE k.text = 'memset';

CREATE VIEW allocations AS
SELECT r.process_id, r.device, r.time_ns,
       CASE WHEN r.bytes < 0 THEN 'free' ELSE 'allocate' END AS operation,
       max(r.bytes, -r.bytes) AS bytes, m.text AS memory, r.address, r.pool_bytes, r.correlation
FROM memory_records r
LEFT JOIN strings m ON m.id = r.memory_id;

CREATE VIEW syncs AS
SELECT process_id, tid, start_ns, end_ns, duration_ns, name, correlation
FROM api_calls
WHERE name GLOB 'cu*Synchronize*';

CREATE VIEW spans AS
SELECT t.process_id, t.tid, r.start_ns, r.start_ns + r.duration_ns AS end_ns, r.duration_ns,
       k.text AS kind, n.text AS name, d.text AS detail, s.text AS site, o.text AS outcome, r.value
FROM span_records r
JOIN threads t ON t.id = r.thread_id
JOIN strings k ON k.id = r.kind_id
LEFT JOIN strings n ON n.id = r.name_id
LEFT JOIN strings d ON d.id = r.detail_id
LEFT JOIN strings s ON s.id = r.site_id
LEFT JOIN strings o ON o.id = r.outcome_id;

CREATE VIEW nvtx_ranges AS
SELECT process_id, tid, start_ns, end_ns, duration_ns, name, detail AS domain
FROM spans
WHERE kind = 'nvtx';

CREATE VIEW module_loads AS
SELECT process_id, tid, start_ns, end_ns, duration_ns,
       CASE kind WHEN 'module_load' THEN 'module' ELSE 'function' END AS kind, name,
       nullif(value, 0) AS bytes
FROM spans
WHERE kind IN ('module_load', 'function_load');

CREATE VIEW compiles AS
SELECT process_id, tid, start_ns, end_ns, duration_ns,
       CASE kind WHEN 'ptx_jit' THEN 'ptx' ELSE name END AS compiler, detail AS subject,
       outcome AS cache, site
FROM spans
WHERE kind IN ('compile', 'ptx_jit');

CREATE VIEW imports AS
SELECT process_id, tid, start_ns, end_ns, duration_ns, name AS module, site
FROM spans
WHERE kind = 'import';

CREATE VIEW samples AS
SELECT t.process_id, t.tid, r.start_ns, r.start_ns + r.duration_ns AS end_ns, r.duration_ns,
       s.text AS state, l.text AS library, y.text AS symbol, r.frame_id
FROM sample_records r
JOIN threads t ON t.id = r.thread_id
JOIN strings s ON s.id = r.state_id
LEFT JOIN frames f ON f.id = r.frame_id
LEFT JOIN strings l ON l.id = f.library_id
LEFT JOIN strings y ON y.id = f.symbol_id;
