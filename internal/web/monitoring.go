package web

import (
	"encoding/xml"
	"io"
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web/access"
	"github.com/godwit-mq/godwit/internal/web/feed"
	"github.com/godwit-mq/godwit/internal/web/jolokia"
	"github.com/godwit-mq/godwit/internal/web/legacy"
	"github.com/godwit-mq/godwit/internal/web/metrics"
)

const restPath = "/api/message"

// mountMonitoring adds, for one term, what monitoring tools and ActiveMQ's HTTP clients ask for.
func mountMonitoring(mux *http.ServeMux, parts Parts) {
	a := parts.Admin
	mux.Handle("GET /metrics", metrics.Handler(a))
	messaging := func(w http.ResponseWriter, r *http.Request) {
		switch err := access.Act(r); {
		case err != nil:
			writeProblem(w, err)
		case parts.REST == nil:
			writeProblem(w, admin.ErrStandby)
		default:
			parts.REST.ServeHTTP(w, r)
		}
	}
	for _, below := range []string{"", "/"} {
		mux.HandleFunc(restPath+below, messaging)
		mux.Handle(jolokia.Path+below, jolokia.Handler(a))
	}
	mux.HandleFunc("GET "+feed.Path, func(w http.ResponseWriter, r *http.Request) {
		document, mediaType, err := feed.Document(a, r)
		writeXML(w, mediaType, document, err)
	})
	for page, list := range map[string]func(*admin.Admin) (any, error){
		"queues": legacy.Queues, "topics": legacy.Topics, "subscribers": legacy.Subscribers,
	} {
		mux.HandleFunc("GET /admin/xml/"+page+".jsp", func(w http.ResponseWriter, _ *http.Request) {
			document, err := list(a)
			writeXML(w, "text/xml", document, err)
		})
	}
}

func writeProblem(w http.ResponseWriter, err error) {
	status, text := explain(err)
	writeJSON(w, status, Problem{text})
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
