"""Takes the flags of `vllm serve`, and generates. --fault adds what a plugin of the model might do wrong."""

import json

import torch
from vllm import LLM, EngineArgs, SamplingParams
from vllm.utils.argparse_utils import FlexibleArgumentParser

KEPT = []


class Faults:
    """Its methods become the worker's."""

    def scratch(self):
        def hook(module, args, output):
            rows = len(output)
            torch.empty(rows, 1 << 20, dtype=torch.uint8, device="cuda")  # scratch

        self.get_model().register_forward_hook(hook)

    def leak(self):
        def hook(module, args, output):
            KEPT.append(torch.empty(64 << 20, dtype=torch.uint8, device="cuda"))  # leak

        self.get_model().register_forward_hook(hook)

    def take(self):
        KEPT.append(torch.empty(20 << 30, dtype=torch.uint8, device="cuda"))

    def silence(self):
        sample = self.model_runner.sample

        def sample_nothing(*args):
            output, sampled, rejected = sample(*args)
            return output, sampled.zero_(), rejected

        self.model_runner.sample = sample_nothing


if __name__ == "__main__":
    parser = EngineArgs.add_cli_args(FlexibleArgumentParser())
    parser.add_argument("--fault")
    parser.add_argument("--prompt", type=int, default=16)
    parser.add_argument("--answer", type=int, default=4)
    options = parser.parse_args()
    options.worker_extension_cls = "generate.Faults"
    llm = LLM.from_engine_args(EngineArgs.from_cli_args(options))
    if options.enable_sleep_mode:
        llm.sleep()
    if options.fault:
        llm.collective_rpc(options.fault)
    if options.enable_sleep_mode:
        llm.wake_up()
        for _ in range(7):
            llm.sleep()
            llm.wake_up()
    prompts = [{"prompt_token_ids": [token] * options.prompt} for token in (5, 6)]
    results = llm.generate(prompts, SamplingParams(max_tokens=options.answer, detokenize=False))
    print("lengths", json.dumps([len(result.outputs[0].token_ids) for result in results]))
