"""A question from a forum: LoRA on Flan-T5 XXL in 8 bits, which is then saved."""

from typing import Any

import peft
import torch
import transformers

quantization = transformers.BitsAndBytesConfig(load_in_8bit=True)
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
    "flan-t5-xxl", quantization_config=quantization, device_map="auto"
)
adapter = peft.LoraConfig(r=16, target_modules=["q", "v"], task_type="SEQ_2_SEQ_LM")
model = peft.prepare_model_for_kbit_training(model)  # type: ignore[no-untyped-call]
model = peft.get_peft_model(model, adapter)
data: Any = [dict(input_ids=torch.randint(10, 999, (256,)), labels=torch.randint(10, 999, (50,)))] * 16
arguments = transformers.Seq2SeqTrainingArguments(
    "out",
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    max_steps=3,
    report_to=[],
    save_strategy="no",
)
trainer = transformers.Seq2SeqTrainer(model, arguments, train_dataset=data)
trainer.train()
trainer.save_model()
