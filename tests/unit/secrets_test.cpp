#include "preload/recorder/secrets.h"

#include "tests/unit/catch.h"

using gpumemtrace::recorder::masked_command;

TEST_CASE("secrets in a command are masked") {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"redis://me:pa/ss@db"}, "redis://***@db"},
      {{"redis://me:12/34@db"}, "redis://***@db"},
      {{"--oauth", "abc", "--dbpass", "abc", "PGPASS=abc"}, "--oauth *** --dbpass *** PGPASS=***"},
      {{"--accesskey", "abc", "--api_key_1=abc", "--openai_api_keys", "abc"},
       "--accesskey *** --api_key_1=*** --openai_api_keys ***"},
      {{"--opts", "WANDB.API_KEY", "abc"}, "--opts WANDB.API_KEY ***"},
      {{"Authorization:", "Bearer", "abc"}, "Authorization: Bearer ***"},
      {{"https://host/x?sig=abc"}, "https://host/x?sig=***"},
      {{"++db.password=two words"}, "++db.password=***"},
      {{R"({"token": ["a", "b"], "key": "", "pwd":"a\"b", "c": 1})"},
       R"({"token": ***, "key": "", "pwd":"***", "c": 1})"},
      {{R"(run "{\"token\": \"a b\"}")"}, R"(run "{\"token\": \"***\"}")"},
      {{"sk-proj-aB1cD2eF3-gH4iJ5kL6_mN7oP8qR9-sT0uV1wX2"}, "***"},
      {{"--token", "abc", "--lr", "1"}, "--token *** --lr 1"},
      {{"--db-password=two words"}, "--db-password=***"},
      {{"--apiKey", "-abc"}, "--apiKey ***"},
      {{"--use_auth_token", "--fp16"}, "--use_auth_token --fp16"},
      {{"+logger.wandb.api_key=abc", "AWS_SECRET_ACCESS_KEY=a/b"},
       "+logger.wandb.api_key=*** AWS_SECRET_ACCESS_KEY=***"},
      {{"postgres://me:p@ss@db:5432/x", "https://abc@host/x"}, "postgres://***@db:5432/x https://***@host/x"},
      {{"https://host/x?token=abc&page=2"}, "https://host/x?token=***&page=2"},
      {{R"({"password": "a b", "user": "me"})"}, R"({"password": "***", "user": "me"})"},
      {{"-c", "HF_TOKEN=abc python x.py"}, "-c HF_TOKEN=***"},
      {{"-c", "python x.py --secret abc --lr 1"}, "-c python x.py --secret *** --lr 1"},
      {{"-c", "login(token='abc')"}, "-c login(token='***')"},
      {{"-c", "curl -H 'Authorization: Bearer abc' x"}, "-c curl -H 'Authorization: Bearer ***' x"},
      {{"-c", "curl -H 'authorization: token abc' x"}, "-c curl -H 'authorization: token ***' x"},
      {{"--passwords", "abc", "--secret_key_base", "abc"}, "--passwords *** --secret_key_base ***"},
      {{"hf_" + std::string(34, 'a'), "id:sk-proj-" + std::string(20, '7')}, "*** id:***"}};
  for (const auto& [words, masked] : cases) CHECK(masked_command(words) == masked);
}

TEST_CASE("other words stay") {
  for (const char* word :
       {"--max_new_tokens=64", "--tokenizer=gpt2", "hf_finetune_with_lora.py", "--bypass=1", "token",
        "s3://bucket/a@b", "tcp://node1:29500", "data/token/x", "Zoë", "the token is"})
    CHECK(masked_command({word, "next"}) == std::string(word) + " next");
}
