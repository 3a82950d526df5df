package web

import (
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
	var messaging access.Handler = func(w http.ResponseWriter, r *http.Request, user access.User) {
		switch err := user.Act(r); {
		case err != nil:
			writeProblem(w, err)
		case parts.REST == nil:
			writeProblem(w, admin.ErrStandby)
		default:
			parts.REST.ServeHTTP(w, r)
		}
	}
	for _, below := range []string{"", "/"} {
		mux.Handle(restPath+below, messaging)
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
