use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const KEY: &str = "q7Zr2LmW9xB5vNc4Tk";

fn from_file(text: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.learn_file(text);
    secrets
}

#[test]
fn names_are_recognised_as_people_spell_them() {
    let secret = "OPENAI_API_KEY NGROK_AUTHTOKEN npm_config__authToken DBPASSWORD clientSecret SECRETKEY API_TOKENS \
        DB_PASS SSHPASS MYSQL_PWD DB_PW GPG_PASSPHRASE SLACK_WEBHOOK_URL SENTRY_DSN AWS_ACCESS_KEY_ID OPENAI_KEY_2 \
        STRIPE_KEY_LIVE MASTERKEY private-key spring.datasource.password GH_PAT REDIS_AUTH DB_PASS2";
    for name in secret.split_whitespace() {
        assert!(is_secret_name(name), "{name}");
    }
    let harmless = "PATH PWD OLDPWD TOKENIZERS_PARALLELISM TIKTOKEN_CACHE_DIR MAX_OUTPUT_TOKENS CACHE_KEY SSH_AUTH_SOCK \
        GIT_AUTHOR_NAME GIT_ASKPASS GIT_CONFIG_KEY_0 PROXY_BYPASS KEYBOARD MONKEY VALKEY_URL REDIS_KEY_PREFIX \
        DATABASE_URL PW_TEST_REPORTER XAUTHORITY PASS_THROUGH";
    for name in harmless.split_whitespace() {
        assert!(!is_secret_name(name), "{name}");
    }
    assert!(!holds_secret("SKIP_AUTH", "true") && holds_secret("GH", &format!("ghp_{KEY}{KEY}")));
}

#[test]
fn dotenv_files_read_as_node_and_python_read_them() {
    for (entry, values) in [
        ("A_KEY=v4lu3-0ne # live key", &["v4lu3-0ne"][..]),
        ("export A_KEY = \"v4lu3-0ne\" # live key", &["v4lu3-0ne"]),
        ("A_KEY='v4l$u3#0ne'", &["v4l$u3#0ne"]),
        ("A_KEY=v4lu3-0ne#m0re", &["v4lu3-0ne", "v4lu3-0ne#m0re"]),
        ("A_KEY=v4l$ue-0ne", &["v4l$ue-0ne"]),
        ("A_KEY=it's tw0 w0rds", &["it's tw0 w0rds"]),
        ("A_KEY=\"v4l\\\"u3-0ne\"", &["v4l\"u3-0ne"]),
        ("A_KEY=`f1rst-l1ne\ns3cond-l1ne`", &["f1rst-l1ne", "s3cond-l1ne"]),
        ("A_KEY=\"f1rst-l1ne\ns3cond-l1ne\"", &["f1rst-l1ne", "s3cond-l1ne"]),
        ("A_KEY=\"f1rst-l1ne\\ns3cond-l1ne\"", &["f1rst-l1ne", "s3cond-l1ne"]),
        ("# A_KEY=v4lu3-0ne", &["v4lu3-0ne"]),
        ("  api-key: v4lu3-0ne", &["v4lu3-0ne"]),
        ("  \"apiKey\": \"v4lu3-0ne\",", &["v4lu3-0ne"]),
        ("//registry.test/:_authToken=v4lu3-0ne", &["v4lu3-0ne"]),
        ("DB=Server=db;Password=v4lu3-0ne;", &["v4lu3-0ne"]),
        ("ACCOUNT={\"type\": \"robot\", \"private_key\": \"v4lu3-0ne\"}", &["v4lu3-0ne"]),
    ] {
        for line_end in ["\n", "\r\n"] {
            let file = format!("what?!\nOPEN=\"never closed\nTAIL=x \n{entry}\nLAST_TOKEN={KEY}");
            let secrets = from_file(&file.replace('\n', line_end));
            for value in values.iter().chain([&KEY]) {
                assert_eq!(secrets.redact(&format!("<{value}>")), "<[redacted]>", "{entry}");
            }
        }
    }
}

#[test]
fn a_password_in_a_url_is_masked_whatever_its_length() {
    for (url, masked) in [
        ("postgres://app:x@db/shop", "postgres://app:[redacted]@db/shop"),
        ("redis://:pw@cache:6379", "redis://:[redacted]@cache:6379"),
        ("jdbc:mysql://app:p@s%@db/shop", "jdbc:mysql://app:[redacted]@db/shop"),
        ("mongodb://app:a/b@one:1,two:2/shop", "mongodb://app:[redacted]@one:1,two:2/shop"),
        ("amqp://app:a%2Fb@queue", "amqp://app:[redacted]@queue"),
        ("https://q7Zr2LmW9xB5vNc4Tk@errors.test/1", "https://[redacted]@errors.test/1"),
        ("https://api.test/?token=abc&page=2", "https://api.test/?token=[redacted]&page=2"),
        ("ssh://git@host/a", "ssh://git@host/a"),
    ] {
        assert_eq!(from_file(&format!("ADDRESS='{url}'")).redact(url), masked);
    }
    assert_eq!(without_credentials("https://token@host/a"), "https://[redacted]@host/a");
    assert_eq!(without_credentials("ssh://git@host/a"), "ssh://git@host/a");
    assert_eq!(without_credentials("/srv/a@b.git"), "/srv/a@b.git");
}

#[test]
fn ordinary_words_paths_and_names_are_left_alone() {
    let secrets = from_file(
        "PASSWORD=postgres\nA_SECRET=/K7MDENG/bPxRfiCY\nB_SECRET=/dev/mine\nCACHE_KEY=build-1234\nC_PASS=abc12\n\
         DB=postgres://app:s3shop_api@db/s3shop_api",
    );
    let harmless = "postgres /dev/mine build-1234 ffabc12e s3shop_api/routes.py";
    assert_eq!(secrets.redact(harmless), harmless);
    assert_eq!(secrets.redact("/K7MDENG/bPxRfiCY abc12"), "[redacted] [redacted]");
    assert_eq!(secrets.redact("PASSWORD=postgres"), "PASSWORD=[redacted]");
    let made_up =
        format!("AKIAIOSFODNN7EXAMPLE ghp_{} task-0123456789abcdef0123456789abcdef01", "x".repeat(36));
    assert_eq!(secrets.find(&made_up), []);
}

#[test]
fn a_setting_about_a_secret_is_no_secret() {
    for (name, value, is_secret) in [
        ("GOOGLE_APPLICATION_CREDENTIALS", "config/service-account.json", false),
        ("TLS_KEY", "certs/shop-server.key", false),
        ("PASSWORD_RESET_PATH", "/account/reset-password", false),
        ("TOKEN_COOKIE_NAME", "shop_session_token", false),
        ("DB_SECRET_NAME", "prod/shop/database", false),
        ("TOKEN_AUDIENCE", "api://shop-backend", false),
        ("TOKEN_MODEL", "o200k_base", false),
        ("JWT_SECRET", "my.own.long.signing.key", true),
        ("SECRET_URL", "https://files.test/q7Zr2LmW9xB5vNc4Tk", true),
        ("SECRET_FILE", "q7Zr2LmW9xB5vNc4Tk.json", true),
        ("CHAT_WEBHOOK_URL", "https://chat.test/hooks/a1B2c3", true),
    ] {
        let secrets = from_file(&format!("{name}={value}"));
        assert_eq!(secrets.redact(value) != value, is_secret, "{name}");
    }
}

#[test]
fn only_what_nobody_would_guess_rejects_work() {
    for (value, rejects) in [
        ("password123", false),
        ("change-me-in-production", false),
        ("https://login.test/oauth/token", false),
        ("pa55word-9x", true),
        ("correct-horse-battery-staple", true),
        (KEY, true),
    ] {
        assert_eq!(
            !from_file(&format!("SECRET={value}")).find_unmistakable(value).is_empty(),
            rejects,
            "{value}"
        );
    }
}

#[test]
fn the_first_version_of_fingerprints_still_finds_its_secret() {
    let stored = include_bytes!("../../../../tests/fixtures/secrets/v1.json");
    let mut secrets = Secrets::default();
    secrets.recall(Fingerprints::read(stored).unwrap());
    assert_eq!(secrets.redact(&format!("a{KEY}b")), "a[redacted]b");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_damage_hides_a_later_entry_and_fingerprints_find_the_same(
        damage in "[A=\"'`#$\\\\{}:@/ é\n]{0,30}|(A_KEY=|DB=x://)[a1\"'`#$\\\\:@%é ]{0,20}",
        around in "\\PC{0,20}",
    ) {
        let mut secrets = from_file(&format!("{damage}\nAPI_TOKEN={KEY}\n"));
        let text = format!("{around}{KEY}{around}");
        prop_assert!(!secrets.redact(&text).contains(KEY));
        let prints = secrets.recall(Fingerprints::new());
        prop_assert!(!serde_json::to_string(&prints).unwrap().contains(KEY));
        let mut later = Secrets::default();
        later.recall(prints);
        prop_assert_eq!(later.redact(&text), secrets.redact(&text));
    }
}
