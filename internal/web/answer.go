package web

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
)

// Problem is the body of an answer that refuses.
type Problem struct {
	Error string `json:"error"`
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, Problem{err.Error()})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // A client that has gone cannot be told.
}

// writeXML answers with the document, unless there is an error. Each element starts a line, for scripts that use grep.
func writeXML(w http.ResponseWriter, mediaType string, document any, err error) {
	if err != nil {
		writeProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	_, _ = io.WriteString(w, xml.Header)
	_ = encoder.Encode(document) // A client that has gone cannot be told.
}

func writeProblem(w http.ResponseWriter, err error) {
	status, text := explain(err)
	writeJSON(w, status, Problem{text})
}

// explain returns the status and the text that an error is answered with.
func explain(err error) (status int, text string) {
	var tooLarge *http.MaxBytesError
	switch {
	case errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable, "the broker is stopping, or is no longer the master"
	case errors.As(err, &tooLarge):
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("a request may have at most %d MiB", tooLarge.Limit>>20)
	case errors.Is(err, admin.ErrDenied):
		status = http.StatusForbidden
	case errors.Is(err, admin.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, admin.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, admin.ErrConflict):
		status = http.StatusConflict
	case errors.Is(err, admin.ErrStandby), errors.Is(err, security.ErrUnavailable):
		status = http.StatusServiceUnavailable
	default:
		status = http.StatusInternalServerError
	}
	return status, err.Error()
}
