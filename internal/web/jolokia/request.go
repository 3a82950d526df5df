package jolokia

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

// request is one of Jolokia's, from a path or from JSON. It is echoed in its response, where clients look for it.
type request struct {
	Type  string `json:"type"`
	MBean string `json:"mbean,omitempty"`
	// Attribute is a name, a list of names, or nil for all.
	Attribute any    `json:"attribute,omitempty"`
	Path      string `json:"path,omitempty"`
	Value     any    `json:"value,omitempty"`
	Operation string `json:"operation,omitempty"`
	Arguments []any  `json:"arguments,omitempty"`
	// Config has the processing parameters. Target asks for another JVM.
	Config map[string]any `json:"config,omitempty"`
	Target any            `json:"target,omitempty"`
}

// option returns a processing parameter, which the URL may give too.
func (r *request) option(query url.Values, name string) string {
	if value := r.Config[name]; value != nil {
		return fmt.Sprint(value)
	}
	return query.Get(name)
}

// parseJSON reads a request, or a bulk of them.
func parseJSON(body []byte) (requests []request, bulk bool, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if bulk = bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")); !bulk {
		requests = make([]request, 1)
		return requests, false, decoder.Decode(&requests[0])
	}
	for _, err = decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(&requests[len(requests)-1]) {
		if len(requests) == maxBulk {
			return nil, true, fmt.Errorf("a bulk may hold at most %d requests", maxBulk)
		}
		requests = append(requests, request{})
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return requests, true, err
}

// parsePath reads a request of the form /type/mbean/....
func parsePath(path string) request {
	parts := splitPath(path)
	next := func() (part string) {
		if len(parts) > 0 {
			part, parts = parts[0], parts[1:]
		}
		return part
	}
	r := request{Type: strings.ToLower(cmp.Or(next(), "version"))}
	if r.Type != "list" {
		r.MBean = next()
	}
	switch r.Type {
	case "read":
		if names := next(); strings.Contains(names, ",") {
			var list []any
			for name := range strings.SplitSeq(names, ",") {
				list = append(list, name)
			}
			r.Attribute = list
		} else if names != "" && names != "*" {
			r.Attribute = names
		}
	case "write":
		r.Attribute = next()
		r.Value = argumentOf(next())
	case "exec":
		for r.Operation = next(); len(parts) > 0; {
			r.Arguments = append(r.Arguments, argumentOf(next()))
		}
	}
	r.Path = joinPath(parts)
	return r
}

func argumentOf(part string) any {
	switch part {
	case "[null]":
		return nil
	case `""`:
		return ""
	}
	return part
}

// splitPath cuts a path at its slashes. "!" makes the next character stand for itself.
func splitPath(path string) (parts []string) {
	var part []byte
	path = strings.TrimLeft(path, "/")
	for i := 0; i < len(path); i++ {
		switch {
		case path[i] == '!' && i+1 < len(path):
			i++
			part = append(part, path[i])
		case path[i] == '/':
			parts, part = append(parts, string(part)), part[:0]
		default:
			part = append(part, path[i])
		}
	}
	for parts = append(parts, string(part)); len(parts) > 0 && parts[len(parts)-1] == ""; {
		parts = parts[:len(parts)-1]
	}
	return parts
}

var pathEscapes = strings.NewReplacer("!", "!!", "/", "!/")

func joinPath(parts []string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = pathEscapes.Replace(part)
	}
	return strings.Join(escaped, "/")
}
