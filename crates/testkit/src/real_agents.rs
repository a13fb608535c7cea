//! Connects fresh copies of real agent programs to a [`ModelServer`], with made-up keys.

use std::{fs, os::unix::process::CommandExt, process::Command};

use serde_json::json;

use crate::{Ran, World, model_server::ModelServer, tools};

const NOBODY: u32 = 65534;

impl World {
    /// Defines the agent `name` as `program`: `claude`, `codex`, `opencode`, `gemini` or the built-in `openai`.
    /// The note `agent-pid` holds the id of the latest process.
    pub fn model_agent(&self, name: &str, program: &str, server: &ModelServer) {
        if program == "openai" {
            return self.config(&server.config(name));
        }
        let bin = tools().join("agents/bin");
        assert!(bin.join(program).exists(), "{program} is missing: run .ci/install/agents.sh");
        self.link("node", &bin.join("node"));
        let url = server.url();
        let (kind, args, env) = match program {
            // It gets a subscription's token, since only then does it report usage limits.
            "claude" => (
                "claude",
                vec![],
                json!({
                    "ANTHROPIC_BASE_URL": url,
                    "CLAUDE_CODE_OAUTH_TOKEN": "made-up",
                    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                    "CLAUDE_CODE_MAX_RETRIES": "0",
                }),
            ),
            "codex" => {
                let provider = format!(
                    "model_providers.mock={{name=\"mock\",base_url=\"{url}/v1\",env_key=\"MOCK_KEY\",\
                     wire_api=\"responses\",request_max_retries=0,stream_max_retries=0}}"
                );
                self.write_home(
                    ".codex/config.toml",
                    "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\nfeatures.plugins = false\n",
                );
                ("codex", vec!["-c".into(), provider], json!({"MOCK_KEY": "made-up"}))
            }
            "opencode" => {
                let model = json!({"tool_call": true, "cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8000}});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "models": {"m1": model, "m2": model},
                                      "options": {"baseURL": format!("{url}/v1"), "apiKey": "made-up"}});
                let config = json!({"model": "mock/m1", "enabled_providers": ["mock"], "share": "disabled",
                                    "permission": {"bash": "ask"}, "provider": {"mock": provider}});
                (
                    "acp",
                    vec!["acp".into()],
                    json!({
                        "OPENCODE_CONFIG_CONTENT": config.to_string(),
                        "OPENCODE_DISABLE_MODELS_FETCH": "1",
                        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
                        "npm_config_offline": "true",
                    }),
                )
            }
            _ => {
                let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}},
                                      "privacy": {"usageStatisticsEnabled": false}, "model": {"name": "gemini-2.5-pro"},
                                      "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1}});
                self.write_home(".gemini/settings.json", &settings.to_string());
                (
                    "acp",
                    vec!["--acp".into()],
                    json!({"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": url}),
                )
            }
        };
        let launcher = format!("echo $$ > \"$NOTES/agent-pid\"\nexec {:?} \"$@\"", bin.join(program));
        let program = self.script(program, &launcher).to_string_lossy().into_owned();
        let command = json!([vec![program], args].concat());
        let env: String =
            env.as_object().unwrap().iter().map(|(name, value)| format!("env.{name} = {value}\n")).collect();
        self.config(&format!("[agents.{name}]\nkind = \"{kind}\"\ncommand = {command}\n{env}"));
    }

    /// Writes a file in the user's home folder.
    pub fn write_home(&self, path: &str, contents: &str) {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Runs vouchsafe as a user who is not root. Under root, the world is lent to `nobody` meanwhile.
    pub fn vouchsafe_unprivileged(&self, args: &[&str]) -> Ran {
        let mut command = self.command(args);
        if !rustix::process::geteuid().is_root() {
            return Ran::of(&mut command);
        }
        let (binary, copy) = (command.get_program(), self.root().join("vouchsafe"));
        let give_to = |user: u32| {
            Ran::of(Command::new("chown").arg("-hR").arg(user.to_string()).arg(self.root())).exits(0)
        };
        // Another process copies it, since it cannot be run while a thread of ours has it open.
        Ran::of(Command::new("cp").arg(binary).arg(&copy)).exits(0);
        give_to(NOBODY);
        let ran = Ran::of(self.program(copy).args(args).uid(NOBODY).gid(NOBODY));
        give_to(0);
        ran
    }
}
