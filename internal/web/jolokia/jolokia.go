// Package jolokia speaks Jolokia's protocol, JMX over HTTP, for ActiveMQ's management beans.
//
// Each kind of bean has a class, which is a table of the attributes and operations that ActiveMQ lists for it. An
// operation that Godwit cannot carry out says what to do instead.
//
// A request fails by itself, with its status inside a response of HTTP 200. Only a body that cannot be read, and a
// lone request that is forbidden, get another HTTP status.
package jolokia

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

// Path is where the agent is found.
const Path = "/api/jolokia"

const (
	maxBodyBytes = 4 << 20
	maxBulk      = 20_000
	// maxAttributes bounds the names that one read may list.
	maxAttributes = 256

	badRequest, notFound = http.StatusBadRequest, http.StatusNotFound

	illegalArgument = "java.lang.IllegalArgumentException"
	noBean          = "javax.management.InstanceNotFoundException"
	unsupported     = "java.lang.UnsupportedOperationException"
	noAttribute     = "javax.management.AttributeNotFoundException"
)

// failure is an error as Jolokia reports it: with a status, and the class of a Java exception.
type failure struct {
	status      int
	class, text string
}

func fail(status int, class, format string, arguments ...any) error {
	return &failure{status, class, fmt.Sprintf(format, arguments...)}
}

func (f *failure) Error() string { return f.class + " : " + f.text }

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	switch {
	case errors.Is(err, admin.ErrDenied):
		return &failure{http.StatusForbidden, "java.lang.SecurityException", err.Error()}
	case errors.Is(err, admin.ErrInvalid), errors.Is(err, admin.ErrNotFound):
		return &failure{badRequest, illegalArgument, err.Error()}
	}
	return &failure{http.StatusInternalServerError, "javax.management.MBeanException", err.Error()}
}

// Serve answers Path and all below it, on a standby too.
func Serve(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	x := &exchange{admin: a, ctx: r.Context(), query: r.URL.Query()}
	makeClasses()
	x.refresh()
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	out := bufio.NewWriter(w)
	defer func() { _ = out.Flush() }() // A client that has gone cannot be told.
	requests, bulk, err := x.parse(w, r)
	switch {
	case err != nil:
		w.WriteHeader(badRequest)
		writeValue(out, responseOf(nil, fail(badRequest, illegalArgument, "Invalid request: %v", err)), 0)
	case bulk:
		_ = out.WriteByte('[')
		for i := 0; i < len(requests) && x.ctx.Err() == nil; i++ {
			if i > 0 {
				_ = out.WriteByte(',')
			}
			writeValue(out, x.answer(&requests[i]), streamedLevels)
		}
		_ = out.WriteByte(']')
	default:
		response := x.answer(&requests[0])
		if response["status"] == http.StatusForbidden {
			w.WriteHeader(http.StatusForbidden)
		}
		writeValue(out, response, streamedLevels)
	}
}

// streamedLevels reach the beans of a list: they are the response, its value and the domain.
const streamedLevels = 3

// exchange is one HTTP request.
type exchange struct {
	admin *admin.Admin
	ctx   context.Context
	query url.Values
	// The requests of a bulk share it, up to each operation.
	snapshot
}

func (x *exchange) parse(w http.ResponseWriter, r *http.Request) (requests []request, bulk bool, err error) {
	if r.Method == http.MethodGet {
		return []request{parsePath(cmp.Or(x.query.Get("p"), strings.TrimPrefix(r.URL.Path, Path)))}, false, nil
	}
	if r.Method != http.MethodPost {
		return nil, false, errors.New("use GET or POST")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return nil, false, fmt.Errorf("reading a body of at most %d bytes: %w", maxBodyBytes, err)
	}
	return parseJSON(body)
}

func responseOf(value any, err error) object {
	if err != nil {
		f := failureOf(err)
		return object{"status": f.status, "error_type": f.class, "error": f.Error()}
	}
	return object{"status": http.StatusOK, "timestamp": time.Now().Unix(), "value": value}
}

func (x *exchange) answer(r *request) object {
	value, err := x.evaluate(r)
	response := responseOf(value, err)
	if r.option(x.query, "includeRequest") != "false" {
		response["request"] = r
	}
	return response
}

// evaluate carries out a request, and follows its inner path.
func (x *exchange) evaluate(r *request) (value any, err error) {
	if r.Target != nil {
		return nil, fail(badRequest, illegalArgument, "This agent is no proxy: leave out the target")
	}
	r.Type = strings.ToLower(r.Type)
	path := splitPath(r.Path)
	if r.Type == "list" {
		value, path, err = x.list(r, path)
	} else {
		value, err = x.perform(r)
	}
	if err != nil {
		return nil, err
	}
	value, found := descend(value, path)
	if !found {
		return nil, fail(notFound, noAttribute, "Nothing is at the path %.200q", r.Path)
	}
	if depth, _ := strconv.Atoi(r.option(x.query, "maxDepth")); depth > 0 && r.Type == "list" {
		value = prune(value, depth)
	}
	return value, nil
}

// nameOf gives a bean's name in the answer to a search or a read.
func (x *exchange) nameOf(b *bean, r *request) string {
	if r.option(x.query, "canonicalNaming") == "false" {
		return domain + ":" + b.keys.String()
	}
	return domain + ":" + b.keys.canonical()
}

func (x *exchange) perform(r *request) (any, error) {
	switch r.Type {
	case "version":
		x.awaitStart()
		return object{
			"agent": "1.7.2", "protocol": "7.2", "config": object{"agentContext": Path},
			"info": object{"product": "godwit", "vendor": "Godwit", "version": x.overview().Version},
		}, nil
	case "search":
		beans, _, err := x.find(r.MBean)
		names := make([]any, len(beans))
		for i, b := range beans {
			names[i] = x.nameOf(b, r)
		}
		return names, err
	case "read":
		return x.read(r)
	case "exec":
		return x.exec(r)
	case "write":
		return x.write(r)
	}
	return nil, fail(badRequest, unsupported, "No type with name %.40q exists", r.Type)
}

// attributesOf returns the names that a read lists, which are none if it wants all.
func attributesOf(r *request) (names []string, single bool, err error) {
	list, isList := r.Attribute.([]any)
	if !isList && r.Attribute != nil {
		list = []any{r.Attribute}
	}
	for _, item := range list {
		name, isString := item.(string)
		if !isString || len(list) > maxAttributes {
			return nil, false, fail(badRequest, illegalArgument, "attribute is a name, or a list of at most %d names", maxAttributes)
		}
		names = append(names, name)
	}
	return names, !isList && names != nil, nil
}

func (x *exchange) read(r *request) (any, error) {
	names, single, err := attributesOf(r)
	if err != nil {
		return nil, err
	}
	beans, pattern, err := x.findSome(r.MBean)
	if err != nil {
		return nil, err
	}
	if pattern {
		all := object{}
		for _, b := range beans {
			if values := x.values(b, names); len(values) > 0 {
				all[x.nameOf(b, r)] = values
			}
		}
		if len(all) == 0 {
			return nil, fail(notFound, noAttribute, "No matching attributes %.200q found on MBeans %.200s", names, r.MBean)
		}
		return all, nil
	}
	values := x.values(beans[0], names)
	for _, name := range names {
		if _, found := values[name]; !found {
			err := fail(notFound, noAttribute, "No such attribute: %.200s", name)
			if single || r.option(x.query, "ignoreErrors") != "true" {
				return nil, err
			}
			values[name] = "ERROR: " + err.Error()
		}
	}
	if single {
		return values[names[0]], nil
	}
	return values, nil
}

// values reads those of the attributes that the bean has.
func (x *exchange) values(b *bean, names []string) object {
	if names == nil {
		names = slices.Collect(maps.Keys(b.class.attributes))
	}
	values := object{}
	for _, name := range names {
		if a, found := b.class.attributes[name]; found {
			values[name] = a.value(x, b)
		}
	}
	return values
}

func (x *exchange) exec(r *request) (any, error) {
	defer x.refresh()
	b, err := x.findOne(r.MBean)
	if err != nil {
		return nil, err
	}
	op, arguments, err := b.class.resolve(r.Operation, r.Arguments)
	if err != nil {
		return nil, err
	}
	return op.run(&call{x, b, arguments})
}

// awaitStart holds up the answer of a process that has only just started, until it has a broker: that ends the context.
// Testcontainers takes the answer to mean that the connectors are open.
func (x *exchange) awaitStart() {
	const patience = 10 * time.Second
	if o := x.overview(); o.Role != admin.RoleMaster {
		select {
		case <-x.ctx.Done():
		case <-time.After(time.Until(o.Started.Add(patience))):
		}
	}
}
