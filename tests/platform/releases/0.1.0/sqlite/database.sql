BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE identity (
	id TEXT NOT NULL, 
	CONSTRAINT pk_identity PRIMARY KEY (id)
);
INSERT INTO "identity" VALUES('75ae5665abe4c7a5ccc6882c94667208');
CREATE TABLE inputs (
	sha256 TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	size_bytes BIGINT NOT NULL, 
	first_sequence BIGINT NOT NULL, 
	uploaded_us BIGINT NOT NULL, 
	CONSTRAINT pk_inputs PRIMARY KEY (sha256)
);
INSERT INTO "inputs" VALUES('0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b','schedlab.blobs.v1.uploads.3.1798211136764230.3599eabf',38,2,1798211136803973);
CREATE TABLE run_inputs (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	CONSTRAINT pk_run_inputs PRIMARY KEY (run_id, name), 
	CONSTRAINT fk_run_inputs_run_id FOREIGN KEY(run_id) REFERENCES runs (run_id) ON DELETE CASCADE, 
	CONSTRAINT fk_run_inputs_sha256 FOREIGN KEY(sha256) REFERENCES inputs (sha256)
);
INSERT INTO "run_inputs" VALUES('run-9d5e38518175','nodes.csv','0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');
INSERT INTO "run_inputs" VALUES('run-8ad8b93090b0','nodes.csv','0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');
INSERT INTO "run_inputs" VALUES('run-661b08a64cce','nodes.csv','0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');
CREATE TABLE runs (
	number INTEGER NOT NULL, 
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	request_hash TEXT NOT NULL, 
	experiment TEXT NOT NULL, 
	schedlab_version TEXT NOT NULL, 
	state TEXT NOT NULL, 
	request_id TEXT, 
	error TEXT, 
	received_us BIGINT, 
	parsed_us BIGINT, 
	validated_us BIGINT, 
	committed_us BIGINT, 
	started_us BIGINT, 
	last_trial_us BIGINT, 
	ended_us BIGINT, 
	CONSTRAINT pk_runs PRIMARY KEY (number), 
	CONSTRAINT uq_runs_run_id UNIQUE (run_id), 
	CONSTRAINT uq_runs_user_name_request_id UNIQUE (user_name, request_id)
);
INSERT INTO "runs" VALUES(1,'run-9d5e38518175','small','team-a','0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480','name: small
cluster: {file: nodes.csv}
workload:
  arrivals: poisson
  offered_load: 0.9
  tasks: 5
  mix:
  - weight: 3
    cpu: 2
    memory_mib: 4096
    gpus: 1
    duration_s: {exponential: 60}
  - weight: 1
    cpu: 8
    memory_mib: 8192
    gpus: 4
    duration_s: {exponential: 90}
policies: [lrp]
','0.1.0','succeeded','first',NULL,1798211136823360,1798211136968157,1798211138678741,1798211138704988,1798211138782749,1798211140414329,1798211140560648);
INSERT INTO "runs" VALUES(2,'run-8ad8b93090b0','small','anonymous','0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480','name: small
cluster: {file: nodes.csv}
workload:
  arrivals: poisson
  offered_load: 0.9
  tasks: 5
  mix:
  - weight: 3
    cpu: 2
    memory_mib: 4096
    gpus: 1
    duration_s: {exponential: 60}
  - weight: 1
    cpu: 8
    memory_mib: 8192
    gpus: 4
    duration_s: {exponential: 90}
policies: [lrp]
','0.1.0','running',NULL,NULL,1798211140858665,1798211140866797,1798211140902728,1798211140906077,1798211140966106,NULL,NULL);
INSERT INTO "runs" VALUES(3,'run-661b08a64cce','small','anonymous','0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480','name: small
cluster: {file: nodes.csv}
workload:
  arrivals: poisson
  offered_load: 0.9
  tasks: 5
  mix:
  - weight: 3
    cpu: 2
    memory_mib: 4096
    gpus: 1
    duration_s: {exponential: 60}
  - weight: 1
    cpu: 8
    memory_mib: 8192
    gpus: 4
    duration_s: {exponential: 90}
policies: [lrp]
','0.1.0','queued',NULL,NULL,1798211141359440,1798211141370888,1798211141400490,1798211141420763,NULL,NULL,NULL);
CREATE TABLE totals (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	CONSTRAINT pk_totals PRIMARY KEY (name)
);
INSERT INTO "totals" VALUES('trials.succeeded',1);
INSERT INTO "totals" VALUES('runs.succeeded',1);
CREATE TABLE trials (
	run_id TEXT NOT NULL, 
	trial INTEGER NOT NULL, 
	policy TEXT NOT NULL, 
	label TEXT NOT NULL, 
	scenario TEXT NOT NULL, 
	sweep TEXT NOT NULL, 
	state TEXT NOT NULL, 
	seed BIGINT NOT NULL, 
	large BOOLEAN NOT NULL, 
	telemetry BOOLEAN NOT NULL, 
	attempt INTEGER NOT NULL, 
	starts INTEGER NOT NULL, 
	losses INTEGER NOT NULL, 
	due_us BIGINT, 
	parked_us BIGINT, 
	enqueued_us BIGINT, 
	taken_us BIGINT, 
	asked_us BIGINT, 
	accepted_us BIGINT, 
	first_event_us BIGINT, 
	finished_us BIGINT, 
	stored_us BIGINT, 
	simulator TEXT, 
	scheduler TEXT, 
	error TEXT, 
	summary TEXT, 
	queues TEXT, 
	tables_subject TEXT, 
	tables TEXT, 
	CONSTRAINT pk_trials PRIMARY KEY (run_id, trial), 
	CONSTRAINT fk_trials_run_id FOREIGN KEY(run_id) REFERENCES runs (run_id) ON DELETE CASCADE
);
INSERT INTO "trials" VALUES('run-9d5e38518175',0,'lrp','lrp','','{}','succeeded',1,0,0,1,1,0,NULL,NULL,1798211138747665,1798211138749276,1798211140391040,1798211140392537,1798211140398419,1798211140414329,1798211140530015,'simulator-xx-29472-1da4','scheduler-xx-29473-1d84',NULL,'{"tasks":5,"completed":5,"rejected":0,"failed":0,"running":0,"pending":0,"mean_wait_s":0.0,"p95_wait_s":0.0,"max_wait_s":0.0,"mean_run_s":29.326543599999997,"mean_jct_s":29.326543599999997,"p95_jct_s":59.285969599999994,"p99_jct_s":61.40750032,"mean_bounded_slowdown":1.0,"makespan_s":63.007991,"cpu_util":0.16653620570127367,"memory_util":0.15247907999478988,"gpu_util":0.33307241140254734,"final_gpu_allocation":0.0,"gpu_fragmentation":0.0,"load_cv":0.0,"slowed":0,"preemptions":0,"interruptions":0,"goodput":1.0,"lost_gpu_hours":0.0,"energy_kwh":0.015366490892588888,"gpu_energy_kwh":0.012976971401033335,"cost":0.0,"decision_us":12.9334,"nodes":1,"gpus":8,"faults":0,"reproducible":true,"digest":"8b197d98d51adfc1b5647444dc621452fb82eec4fc9f74f9bdc1720160eab81f"}','[{"queue":"default","tasks":5,"completed":5,"rejected":0,"failed":0,"running":0,"pending":0,"mean_wait_s":0.0,"p95_wait_s":0.0,"max_wait_s":0.0,"mean_run_s":29.326543599999997,"mean_jct_s":29.326543599999997,"p95_jct_s":59.285969599999994,"p99_jct_s":61.40750032,"mean_bounded_slowdown":1.0,"preemptions":0,"interruptions":0,"gpu_hours":0.046636052222222224,"recorded_mean_wait_s":null,"recorded_p95_wait_s":null}]','schedlab.blobs.v1.run-9d5e38518175.8.1798211140482922.e382b840','{"placements":[4,3597,"f61dabb196cff8f6b062faa4d7db66c49e7a1efb3995b966e2f0a6e4d418aad5"],"faults":[7,1530,"5b2f96983f70551b2e577420b0f24bc99938be0f527e59c1d5de1501ccd150f1"],"timeline":[5,4981,"fec55bd3203d11df1697c21fe712d851c94171928ab70a124ab2c991ee03470a"],"tasks":[3,5020,"1fb142329dd6535cc8e4b5865e5206607811ffdc3ecfb3fa7aa08d2b69612667"],"nodes":[6,2929,"420edf9bf6bc45ed9af46646ad49cf27a9683abb5bbb64ac144601192a415392"]}');
INSERT INTO "trials" VALUES('run-8ad8b93090b0',0,'lrp','lrp','','{}','running',1,0,0,1,1,0,1798211155966106,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'simulator-xx-29472-1da4',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "trials" VALUES('run-661b08a64cce',0,'lrp','lrp','','{}','queued',1,0,0,1,0,0,1798211156436923,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_runs_state ON runs (state);
CREATE INDEX ix_runs_ended_us ON runs (ended_us);
CREATE INDEX ix_trials_parked_us ON trials (parked_us);
CREATE INDEX ix_trials_stored_us ON trials (stored_us);
CREATE INDEX ix_trials_state_run_id_trial ON trials (state, run_id, trial);
CREATE INDEX ix_trials_run_id_state ON trials (run_id, state);
CREATE INDEX ix_trials_telemetry_state_stored_us ON trials (telemetry, state, stored_us);
CREATE INDEX ix_run_inputs_sha256 ON run_inputs (sha256);
COMMIT;
