package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

// APIPrefix is what the paths of the JSON API begin with.
const APIPrefix = "/api/v1"

// ProgressType is what a client accepts to be told of a long operation's progress, a Step a line.
const ProgressType = "application/x-ndjson"

// BackupPath is where a GET under APIPrefix is answered with a backup. If that fails midway, the answer is cut short.
const BackupPath = "/backup"

// progressPeriod is the least time between two Steps.
const progressPeriod = 200 * time.Millisecond

// route is one operation of the API. The same value serves it and describes it.
type route struct {
	method, path, summary string
	// input is in the query of a GET, and is the body of a POST. output is nil for a download.
	input, output reflect.Type
	// streams is set if it can report progress.
	streams bool
	// serve returns an error only if it has written nothing.
	serve func(http.ResponseWriter, *http.Request, *admin.Admin) error
}

// call is the context of an operation, and the operations of whoever asks for it.
type call struct {
	context.Context
	*admin.Admin
}

func newRoute[In, Out any](method, path, summary string, serve func(http.ResponseWriter, *http.Request, call, In) error) route {
	return route{
		method: method, path: path, summary: summary, input: reflect.TypeFor[In](), output: reflect.TypeFor[Out](),
		serve: func(w http.ResponseWriter, r *http.Request, a *admin.Admin) error {
			var input In
			if err := decode(r, &input); err != nil {
				return fmt.Errorf("%w: %w", admin.ErrInvalid, err)
			}
			return serve(w, r, call{r.Context(), a}, input)
		},
	}
}

// answering is a route with one JSON answer.
func answering[In, Out any](method, path, summary string, do func(call, In) (Out, error)) route {
	return newRoute[In, Out](method, path, summary, func(w http.ResponseWriter, _ *http.Request, c call, input In) error {
		output, err := do(c, input)
		if err == nil {
			writeJSON(w, http.StatusOK, output)
		}
		return err
	})
}

func reading[In, Out any](path, summary string, do func(call, In) (Out, error)) route {
	return answering(http.MethodGet, path, summary, do)
}

func changing[In any](path, summary string, do func(call, In) error) route {
	return answering(http.MethodPost, path, summary, func(c call, input In) (Nothing, error) { return Nothing{}, do(c, input) })
}

// Step is the state of a long operation. The last is Finished, with an Error if the operation stopped short.
type Step struct {
	admin.Progress
	Finished bool   `json:"finished"`
	Error    string `json:"error,omitempty"`
}

// lasting is a route for an operation on many messages.
func lasting[In any](path, summary string, do func(call, In, func(admin.Progress)) (admin.Progress, error)) route {
	long := newRoute[In, Step](http.MethodPost, path, summary, func(w http.ResponseWriter, r *http.Request, c call, input In) error {
		var (
			report   func(admin.Progress)
			reported time.Time
		)
		if strings.Contains(r.Header.Get("Accept"), ProgressType) {
			report = func(progress admin.Progress) {
				if time.Since(reported) >= progressPeriod {
					reported = time.Now()
					writeStep(w, Step{Progress: progress})
				}
			}
		}
		progress, err := do(c, input, report)
		status, last := http.StatusOK, Step{Progress: progress, Finished: true}
		if err != nil {
			status, last.Error = explain(err)
		}
		if report != nil && (err == nil || !reported.IsZero()) {
			writeStep(w, last)
		} else {
			writeJSON(w, status, last)
		}
		return nil
	})
	long.streams = true
	return long
}

func writeStep(w http.ResponseWriter, step Step) {
	w.Header().Set("Content-Type", ProgressType)
	// If the client has gone, the request's context ends the operation.
	_ = json.NewEncoder(w).Encode(step)
	_ = http.NewResponseController(w).Flush()
}

// download is a route whose answer is a file.
func download(path, summary string, name func(call) string, write func(call, io.Writer) error) route {
	file := newRoute[Nothing, Nothing](http.MethodGet, path, summary, func(w http.ResponseWriter, _ *http.Request, c call, _ Nothing) error {
		to := &attachment{w: w, name: name(c)}
		err := write(c, to)
		if err != nil && to.begun {
			panic(http.ErrAbortHandler) // Only a broken connection tells the client that the file is not whole.
		}
		return err
	})
	file.output = nil
	return file
}

// attachment becomes a file with its first byte, so that an earlier error can still be answered as one.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(data []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/octet-stream")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.w.Write(data)
}

func mountAPI(all *router) {
	byPath := map[string]route{}
	for _, route := range routes() {
		byPath[APIPrefix+route.path] = route
	}
	serve := func(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
		switch route, found := byPath[r.URL.Path]; {
		case !found:
			writeJSON(w, http.StatusNotFound, Problem{"there is no such operation; " + APIPrefix + descriptionPath + " lists them"})
		case r.Method != route.method:
			w.Header().Set("Allow", route.method)
			writeJSON(w, http.StatusMethodNotAllowed, Problem{"this operation needs a " + route.method})
		default:
			route.answer(w, r, a)
		}
	}
	all.handle("GET "+APIPrefix+"/", serve)
	all.handle("POST "+APIPrefix+"/", serve)
}

func (route route) answer(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	if err := route.serve(w, r, a); err != nil {
		writeProblem(w, err)
	}
}
