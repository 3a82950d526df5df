package security

import (
	"errors"
	"regexp"
)

// ErrToken is among the causes when the password is a token, and is not accepted.
var ErrToken = errors.New("the token is not accepted")

// tokens matches a JWT, or the beginning of one that has been cut off.
var tokens = regexp.MustCompile(`eyJ[\w-]{12,}(\.[\w.-]*|$)`)

// WithoutTokens makes a client's text fit for a log. Some clients are given their token as the user name.
func WithoutTokens(text string) string { return tokens.ReplaceAllLiteralString(text, "(a token)") }
