"""Time RecTools' SASRec on a CSV file of feedback. It runs in an environment of its own, as it needs NumPy 1."""

import json
import sys
import time

import pandas as pd
import torch
from rectools.dataset import Dataset
from rectools.models import SASRecModel

LENGTH, USERS = 50, 300

rows = pd.read_csv(sys.argv[1])
rows = rows.assign(weight=1.0, datetime=pd.to_datetime(rows["timestamp"], unit="s"))
dataset = Dataset.construct(rows[["user_id", "item_id", "weight", "datetime"]])
model = SASRecModel(n_blocks=2, n_heads=2, n_factors=64, session_max_len=LENGTH, loss="softmax", epochs=1)
start = time.perf_counter()
model.fit(dataset)
epoch_seconds = time.perf_counter() - start

# Only the network and the top ten: `recommend` would add tens of milliseconds of pandas to each list.
torch.set_num_threads(1)
network = model.torch_model.eval()
with torch.inference_mode():
    items = network.item_model.get_all_embeddings()
    histories = torch.randint(1, len(items), (USERS, 1, LENGTH))
    start = time.perf_counter()
    for history in histories:
        scores = items @ network.encode_sessions({"x": history}, items)[0, -1]
        scores[history[0]] = -torch.inf
        scores.topk(10)
    list_ms = 1000 * (time.perf_counter() - start) / USERS
print(json.dumps({"epoch_seconds": epoch_seconds, "list_ms": list_ms}))
