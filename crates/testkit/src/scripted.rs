//! Defines scripted `command` agents. They test the supervisor, not a model's judgement.

use crate::World;

impl World {
    /// Defines a `command` agent that runs an `sh` script.
    pub fn agent(&self, name: &str, script: &str) {
        let path = self.script(name, script);
        self.config(&format!("[agents.{name}]\nkind = \"command\"\ncommand = [{path:?}]"));
    }

    /// Makes the generator run one shell snippet in each cycle, and the last one in all later cycles.
    /// It closes with "Done." unless the snippet exits first. See [`World::prompt`] and [`World::turns`].
    pub fn generator(&self, turns: &[&str]) {
        let label =
            |index: usize| if index + 1 == turns.len() { "*".into() } else { (index + 1).to_string() };
        let arms: String = turns
            .iter()
            .enumerate()
            .map(|(index, turn)| format!("{})\n{turn}\n;;\n", label(index)))
            .collect();
        let record =
            "cat > \"$NOTES/prompt-$VOUCHSAFE_CYCLE\"\necho \"$VOUCHSAFE_CYCLE\" >> \"$NOTES/turns\"";
        self.play("generator", &format!("{record}\ncase $VOUCHSAFE_CYCLE in\n{arms}esac\necho Done."));
    }

    /// Makes the evaluator run a script. Its last prompt is the note `review`, and each call adds a line to `reviews`.
    pub fn evaluator(&self, script: &str) {
        self.play(
            "evaluator",
            &format!("cat > \"$NOTES/review\"\necho \"$VOUCHSAFE_CYCLE\" >> \"$NOTES/reviews\"\n{script}"),
        );
    }

    /// Makes the evaluator give every row top marks, citing `evidence`, such as `{"check": "A1"}`.
    pub fn approving_evaluator(&self, evidence: &str) {
        self.evaluator(&format!(
            r#"cat > "$TMPDIR/evidence" <<'END'
{evidence}
END
tr -d '\n' < "$VOUCHSAFE_ROWS" | tr '}}' '\n' | awk -v file="$TMPDIR/evidence" '
BEGIN {{ getline evidence < file; printf "{{\"rows\": [" }}
match($0, /"id": *"[^"]*"/) {{
    id = substr($0, RSTART, RLENGTH)
    mark = match($0, /"max_score": *[0-9]+/) ? "\"score\":" substr($0, RSTART + 12, RLENGTH - 12) : "\"status\": \"pass\""
    printf "%s{{%s, %s, \"reason\": \"scripted\", \"evidence\": [%s]}}", rows++ ? ", " : "", id, mark, evidence
}}
END {{ print "]}}" }}'"#
        ));
    }

    /// Calling it again replaces the script.
    fn play(&self, role: &str, script: &str) {
        let name = format!("scripted-{role}");
        if self.root().join("scripts").join(&name).exists() {
            self.script(&name, script);
        } else {
            self.agent(&name, script);
            self.config(&format!("{role} = \"{name}\""));
        }
    }

    /// Returns what the scripted generator was told in a cycle.
    pub fn prompt(&self, cycle: u32) -> String {
        self.note(&format!("prompt-{cycle}"))
    }

    /// Returns how many turns the scripted generator has begun.
    pub fn turns(&self) -> usize {
        self.note("turns").lines().count()
    }
}
