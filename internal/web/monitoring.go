package web

import (
	"net/http"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web/feed"
	"github.com/godwit-mq/godwit/internal/web/jolokia"
	"github.com/godwit-mq/godwit/internal/web/legacy"
	"github.com/godwit-mq/godwit/internal/web/metrics"
)

const restPath = "/api/message"

// mountMonitoring adds, for one term, what monitoring tools and ActiveMQ's HTTP clients ask for.
func mountMonitoring(all *router, parts Parts) {
	all.handle("GET /metrics", metrics.Serve)
	messaging := func(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
		switch err := a.PermitMessaging(); {
		case err != nil:
			writeProblem(w, err)
		case parts.REST == nil:
			writeProblem(w, admin.ErrStandby)
		default:
			parts.REST(w, r, a.Caller().Principal)
		}
	}
	for _, below := range []string{"", "/"} {
		all.handle(restPath+below, messaging)
		all.handle(jolokia.Path+below, jolokia.Serve)
	}
	all.handle("GET "+feed.Path, func(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
		document, mediaType, err := feed.Document(a, r)
		writeXML(w, mediaType, document, err)
	})
	for page, list := range map[string]func(*admin.Admin) (any, error){
		"queues": legacy.Queues, "topics": legacy.Topics, "subscribers": legacy.Subscribers,
	} {
		all.handle("GET /admin/xml/"+page+".jsp", func(w http.ResponseWriter, _ *http.Request, a *admin.Admin) {
			document, err := list(a)
			writeXML(w, "text/xml", document, err)
		})
	}
}
