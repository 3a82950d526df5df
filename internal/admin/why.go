package admin

// Explanation says why the messages of a destination are not moving.
type Explanation struct {
	Destination string `json:"destination"`
	// Summary is a sentence with the figures. Stuck is set if some finding is Blocking.
	Summary string `json:"summary"`
	Stuck   bool   `json:"stuck"`
	// Findings has the blocking ones first. It is empty if nothing is in the way.
	Findings []Finding `json:"findings"`
}

// Finding is one reason, in plain sentences.
type Finding struct {
	// Code is for scripts. docs/why.md lists them.
	Code string `json:"code"`
	// Blocking is set if it holds messages up now, and clear if it is only worth knowing.
	Blocking bool   `json:"blocking"`
	Text     string `json:"text"`
	Remedy   string `json:"remedy"`
}
