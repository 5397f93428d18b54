"""A small training experiment on files. Its cluster lacks the table's quicker model."""

FILES = {
    "training.yaml": "cluster: {file: nodes.csv}\n"
    "workload: {file: tasks.csv, speeds: speeds.csv}\n",
    "nodes.csv": "node,cpu,memory_mib,gpus,gpu_model\nn0,8,8192,4,Tesla T4\n",
    "speeds.csv": "kind,gpu_model,gpus,nodes,rate\n"
    "bert,A100,1,,10\nbert,A100,4,1,34\nbert,T4,1,,2\nbert,T4,2,,7\n",
    "tasks.csv": "task,submit_s,cpu,memory_mib,gpus,workers,kind,work\n"
    "one,0,1,1,1,1,bert,100\ntwo,10,1,1,1,2,bert,700\nhuge,20,1,1,1,3,bert,260\n",
}


def write_training(folder):
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder
