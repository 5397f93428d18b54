


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;


CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);



CREATE TABLE public.identity (
    id text NOT NULL
);



CREATE TABLE public.inputs (
    sha256 text NOT NULL,
    subject text NOT NULL,
    size_bytes bigint NOT NULL,
    first_sequence bigint NOT NULL,
    uploaded_us bigint NOT NULL
);



CREATE TABLE public.run_inputs (
    run_id text NOT NULL,
    name text NOT NULL,
    sha256 text NOT NULL
);



CREATE TABLE public.runs (
    number integer NOT NULL,
    run_id text NOT NULL,
    name text NOT NULL,
    user_name text NOT NULL,
    request_hash text NOT NULL,
    experiment text NOT NULL,
    schedlab_version text NOT NULL,
    state text NOT NULL,
    request_id text,
    error text,
    received_us bigint,
    parsed_us bigint,
    validated_us bigint,
    committed_us bigint,
    started_us bigint,
    last_trial_us bigint,
    ended_us bigint
);



CREATE SEQUENCE public.runs_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;



ALTER SEQUENCE public.runs_number_seq OWNED BY public.runs.number;



CREATE TABLE public.totals (
    name text NOT NULL,
    value bigint NOT NULL
);



CREATE TABLE public.trials (
    run_id text NOT NULL,
    trial integer NOT NULL,
    policy text NOT NULL,
    label text NOT NULL,
    scenario text NOT NULL,
    sweep text NOT NULL,
    state text NOT NULL,
    seed bigint NOT NULL,
    large boolean NOT NULL,
    telemetry boolean NOT NULL,
    attempt integer NOT NULL,
    starts integer NOT NULL,
    losses integer NOT NULL,
    due_us bigint,
    parked_us bigint,
    enqueued_us bigint,
    taken_us bigint,
    asked_us bigint,
    accepted_us bigint,
    first_event_us bigint,
    finished_us bigint,
    stored_us bigint,
    simulator text,
    scheduler text,
    error text,
    summary text,
    queues text,
    tables_subject text,
    tables text
);



ALTER TABLE ONLY public.runs ALTER COLUMN number SET DEFAULT nextval('public.runs_number_seq'::regclass);



INSERT INTO public.alembic_version VALUES ('0001');



INSERT INTO public.identity VALUES ('de8e0c09aeaaf3143d36db32bfc3f45b');



INSERT INTO public.inputs VALUES ('0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b', 'schedlab.blobs.v1.uploads.e.1798211150483572.1fafee72', 38, 2, 1798211150503531);



INSERT INTO public.run_inputs VALUES ('run-0b195c5d8eb4', 'nodes.csv', '0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');
INSERT INTO public.run_inputs VALUES ('run-83b84ed12f2a', 'nodes.csv', '0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');
INSERT INTO public.run_inputs VALUES ('run-0a646f633879', 'nodes.csv', '0db9e09a0853710816d163d13e87c8c863222ce0d10f33c13c566f62deee570b');



INSERT INTO public.runs VALUES (1, 'run-0b195c5d8eb4', 'small', 'team-a', '0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480', 'name: small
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
', '0.1.0', 'succeeded', 'first', NULL, 1798211150530272, 1798211150709941, 1798211151974698, 1798211152032529, 1798211152152582, 1798211153879491, 1798211153998244);
INSERT INTO public.runs VALUES (2, 'run-83b84ed12f2a', 'small', 'anonymous', '0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480', 'name: small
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
', '0.1.0', 'running', NULL, NULL, 1798211154346359, 1798211154350747, 1798211154380298, 1798211154402263, 1798211154472215, NULL, NULL);
INSERT INTO public.runs VALUES (3, 'run-0a646f633879', 'small', 'anonymous', '0acfb97139a2e919ed0dac2f1cb822e0d51a46231d2610f77a154775bc8d4480', 'name: small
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
', '0.1.0', 'queued', NULL, NULL, 1798211154994137, 1798211155006816, 1798211155046255, 1798211155075218, NULL, NULL, NULL);



INSERT INTO public.totals VALUES ('trials.succeeded', 1);
INSERT INTO public.totals VALUES ('runs.succeeded', 1);



INSERT INTO public.trials VALUES ('run-0b195c5d8eb4', 0, 'lrp', 'lrp', '', '{}', 'succeeded', 1, false, false, 1, 1, 0, NULL, NULL, 1798211152107054, 1798211152111523, 1798211153862211, 1798211153863806, 1798211153870714, 1798211153879491, 1798211153945548, 'simulator-xx-29708-1dec', 'scheduler-xx-29709-0859', NULL, '{"tasks":5,"completed":5,"rejected":0,"failed":0,"running":0,"pending":0,"mean_wait_s":0.0,"p95_wait_s":0.0,"max_wait_s":0.0,"mean_run_s":29.326543599999997,"mean_jct_s":29.326543599999997,"p95_jct_s":59.285969599999994,"p99_jct_s":61.40750032,"mean_bounded_slowdown":1.0,"makespan_s":63.007991,"cpu_util":0.16653620570127367,"memory_util":0.15247907999478988,"gpu_util":0.33307241140254734,"final_gpu_allocation":0.0,"gpu_fragmentation":0.0,"load_cv":0.0,"slowed":0,"preemptions":0,"interruptions":0,"goodput":1.0,"lost_gpu_hours":0.0,"energy_kwh":0.015366490892588888,"gpu_energy_kwh":0.012976971401033335,"cost":0.0,"decision_us":10.0792,"nodes":1,"gpus":8,"faults":0,"reproducible":true,"digest":"8b197d98d51adfc1b5647444dc621452fb82eec4fc9f74f9bdc1720160eab81f"}', '[{"queue":"default","tasks":5,"completed":5,"rejected":0,"failed":0,"running":0,"pending":0,"mean_wait_s":0.0,"p95_wait_s":0.0,"max_wait_s":0.0,"mean_run_s":29.326543599999997,"mean_jct_s":29.326543599999997,"p95_jct_s":59.285969599999994,"p99_jct_s":61.40750032,"mean_bounded_slowdown":1.0,"preemptions":0,"interruptions":0,"gpu_hours":0.046636052222222224,"recorded_mean_wait_s":null,"recorded_p95_wait_s":null}]', 'schedlab.blobs.v1.run-0b195c5d8eb4.d.1798211153928103.44cafe2b', '{"nodes":[6,2929,"420edf9bf6bc45ed9af46646ad49cf27a9683abb5bbb64ac144601192a415392"],"faults":[7,1530,"5b2f96983f70551b2e577420b0f24bc99938be0f527e59c1d5de1501ccd150f1"],"timeline":[5,4981,"fec55bd3203d11df1697c21fe712d851c94171928ab70a124ab2c991ee03470a"],"tasks":[3,5020,"1fb142329dd6535cc8e4b5865e5206607811ffdc3ecfb3fa7aa08d2b69612667"],"placements":[4,3597,"f61dabb196cff8f6b062faa4d7db66c49e7a1efb3995b966e2f0a6e4d418aad5"]}');
INSERT INTO public.trials VALUES ('run-83b84ed12f2a', 0, 'lrp', 'lrp', '', '{}', 'running', 1, false, false, 1, 1, 0, 1798211169472215, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'simulator-xx-29708-1dec', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.trials VALUES ('run-0a646f633879', 0, 'lrp', 'lrp', '', '{}', 'queued', 1, false, false, 1, 0, 0, 1798211170095239, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);



SELECT pg_catalog.setval('public.runs_number_seq', 3, true);



ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);



ALTER TABLE ONLY public.identity
    ADD CONSTRAINT pk_identity PRIMARY KEY (id);



ALTER TABLE ONLY public.inputs
    ADD CONSTRAINT pk_inputs PRIMARY KEY (sha256);



ALTER TABLE ONLY public.run_inputs
    ADD CONSTRAINT pk_run_inputs PRIMARY KEY (run_id, name);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (number);



ALTER TABLE ONLY public.totals
    ADD CONSTRAINT pk_totals PRIMARY KEY (name);



ALTER TABLE ONLY public.trials
    ADD CONSTRAINT pk_trials PRIMARY KEY (run_id, trial);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_run_id UNIQUE (run_id);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_user_name_request_id UNIQUE (user_name, request_id);



CREATE INDEX ix_run_inputs_sha256 ON public.run_inputs USING btree (sha256);



CREATE INDEX ix_runs_ended_us ON public.runs USING btree (ended_us);



CREATE INDEX ix_runs_state ON public.runs USING btree (state);



CREATE INDEX ix_trials_parked_us ON public.trials USING btree (parked_us);



CREATE INDEX ix_trials_run_id_state ON public.trials USING btree (run_id, state);



CREATE INDEX ix_trials_state_run_id_trial ON public.trials USING btree (state, run_id, trial);



CREATE INDEX ix_trials_stored_us ON public.trials USING btree (stored_us);



CREATE INDEX ix_trials_telemetry_state_stored_us ON public.trials USING btree (telemetry, state, stored_us);



ALTER TABLE ONLY public.run_inputs
    ADD CONSTRAINT fk_run_inputs_run_id FOREIGN KEY (run_id) REFERENCES public.runs(run_id) ON DELETE CASCADE;



ALTER TABLE ONLY public.run_inputs
    ADD CONSTRAINT fk_run_inputs_sha256 FOREIGN KEY (sha256) REFERENCES public.inputs(sha256);



ALTER TABLE ONLY public.trials
    ADD CONSTRAINT fk_trials_run_id FOREIGN KEY (run_id) REFERENCES public.runs(run_id) ON DELETE CASCADE;




