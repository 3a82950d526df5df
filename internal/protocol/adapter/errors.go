package adapter

import (
	"errors"
	"fmt"
	"strings"
)

// Codes gives a protocol's code for each kind of failure.
type Codes[T any] []struct {
	Kind error
	Code T
}

// Of returns the code of the first kind that the error is of, or else otherwise.
func (codes Codes[T]) Of(err error, otherwise T) T {
	for _, candidate := range codes {
		if errors.Is(err, candidate.Kind) {
			return candidate.Code
		}
	}
	return otherwise
}

// Brief returns an error's text as one line of UTF-8 with at most so many characters. The text may quote a client's input.
func Brief(err error, characters int) string {
	return strings.ReplaceAll(strings.ToValidUTF8(fmt.Sprintf("%.*s", characters, err), "?"), "\n", " ")
}
