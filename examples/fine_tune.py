"""Fine-tunes all-MiniLM-L6-v2 in bf16 for a few steps, with a log and rotating checkpoints.

Kill it at any moment and start it again: it ends bit for bit as an undisturbed run does.

python examples/fine_tune.py run
cargo run --example fine_tune -- run
"""

import random
import sys
from pathlib import Path
from typing import Any

import serde_hdf5
import torch
from transformers import AutoModel, AutoTokenizer

CONFIG: dict[str, Any] = {
    "model": "sentence-transformers/all-MiniLM-L6-v2",
    "dtype": torch.bfloat16,
    "steps": 12,
    "steps_per_checkpoint": 3,
    "batch": 4,
    "rate": 1e-4,
    "betas": (0.9, 0.98),
}
PAIRS = [
    ("How do I undo a commit?", "Use git revert to take a change back."),
    ("The loss became NaN.", "Lower the learning rate, or clip the gradients."),
    ("The disk is full.", "Remove old checkpoints to free some space."),
    ("What is a tensor?", "An array of numbers with any number of axes."),
    ("The job was preempted.", "Resume it from the last saved step."),
    ("Why use half precision?", "It halves the memory that weights take."),
]


def embed(model: Any, tokenizer: Any, sentences: list[str]) -> Any:
    tokens = tokenizer(sentences, padding=True, return_tensors="pt")
    mask = tokens["attention_mask"].unsqueeze(-1)
    total = (model(**tokens).last_hidden_state * mask).sum(1)
    return torch.nn.functional.normalize(total.float())


def loss_of_batch(model: Any, tokenizer: Any) -> Any:
    """Each question should be nearer to its own answer than to the others."""
    questions, answers = map(list, zip(*random.sample(PAIRS, CONFIG["batch"]), strict=True))
    scores = 20 * embed(model, tokenizer, questions) @ embed(model, tokenizer, answers).T
    return torch.nn.functional.cross_entropy(scores, torch.arange(len(scores)))


def main(folder: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(CONFIG["model"])
    model = AutoModel.from_pretrained(CONFIG["model"], dtype=CONFIG["dtype"]).train()
    optimizer = torch.optim.AdamW(model.parameters(), CONFIG["rate"], CONFIG["betas"])
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, CONFIG["steps"])

    checkpoints = serde_hdf5.Checkpoints(folder / "checkpoints", keep_last=2, framework="torch")
    done, state = checkpoints.latest() or (0, None)
    if state is not None:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        scheduler.load_state_dict(state["scheduler"])
        random.setstate(state["random"]["python"])
        torch.set_rng_state(state["random"]["torch"])
        print(f"resuming after step {done}")

    with checkpoints, serde_hdf5.open(folder / "log.h5", "a") as log:
        if "steps" in log:
            log.truncate("steps", done)
        for step in range(done + 1, CONFIG["steps"] + 1):
            loss = loss_of_batch(model, tokenizer)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            log.append("steps", {"step": step, "loss": loss.item(), "rate": scheduler.get_last_lr()[0]})
            scheduler.step()
            print(f"step {step}: loss {loss.item():.4f}", flush=True)

            if step % CONFIG["steps_per_checkpoint"] == 0:
                # After a power cut, the log must reach as far as the checkpoint.
                log.sync()
                state = {
                    "config": CONFIG,
                    "model": model.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "scheduler": scheduler.state_dict(),
                    "random": {"python": random.getstate(), "torch": torch.get_rng_state()},
                }
                checkpoints.save(step, state)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
