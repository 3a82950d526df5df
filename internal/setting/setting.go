// Package setting describes named settings that take one value: how each is read into a field, and what the manual
// says of it. It knows no file format, so any package can describe its own options. Package config applies the rules.
package setting

// Verdict says what becomes of a setting that is given.
type Verdict uint8

// The verdicts.
const (
	IsHonoured Verdict = iota
	IsIgnored
	IsRefused
)

// Rule says what a name means.
type Rule struct {
	// Names are separated by spaces. Those of an honoured rule are spellings of one setting.
	Names   string
	Verdict Verdict
	// About is the meaning, the reason for ignoring, or the problem and its remedy.
	About string
	// An honoured rule has Set. Its Form and its Default are for the manual.
	Set           func(text string) error
	Form, Default string
}

// Ignored is a setting that has no effect, for that reason.
func Ignored(names, reason string) Rule { return Rule{Names: names, Verdict: IsIgnored, About: reason} }

// Refused is a setting that keeps the broker from starting.
func Refused(names, remedy string) Rule { return Rule{Names: names, Verdict: IsRefused, About: remedy} }

// WithDefault words the default for the manual, where the field's own value would mislead.
func (r Rule) WithDefault(text string) Rule {
	r.Default = text
	return r
}

// Then has the rule call after once it has set its field.
func (r Rule) Then(after func() error) Rule {
	set := r.Set
	r.Set = func(text string) error {
		if err := set(text); err != nil {
			return err
		}
		return after()
	}
	return r
}
