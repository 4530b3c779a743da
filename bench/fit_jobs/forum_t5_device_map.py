"""A question from a forum: Flan-T5 XXL is spread over the GPUs, and then given to Accelerate."""

from accelerate import Accelerator
from transformers import T5ForConditionalGeneration

accelerator = Accelerator()
model = accelerator.prepare(
    T5ForConditionalGeneration.from_pretrained("flan-t5-xxl", device_map="balanced_low_0")
)
