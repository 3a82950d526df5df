package rest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// writeMessage returns nil once the whole response is with the operating system.
func writeMessage(w http.ResponseWriter, q *request, d queue.Dispatch, body message.Body) error {
	h, m := w.Header(), d.Message
	for _, p := range m.Properties() {
		if p.Value != nil && p.Name != "JMSXUserID" {
			h[headerName(p.Name)] = []string{headerValue(message.Text(p.Value))}
		}
	}
	set := func(name, value string) {
		if value != "" {
			h[name] = []string{headerValue(value)}
		}
	}
	set("destination", d.Destination.String())
	set("id", m.MessageID())
	set("JMSCorrelationID", m.CorrelationID)
	set("JMSReplyTo", m.ReplyTo.String())
	set("JMSType", m.Type)
	set("JMSXGroupID", m.GroupID)
	if m.GroupID != "" {
		set("JMSXGroupSeq", fmt.Sprint(m.GroupSequence))
	}
	set("JMSXDeliveryCount", fmt.Sprint(d.Redeliveries+1))
	set("JMSXUserID", m.UserID)
	if d.Redeliveries > 0 {
		set("JMSRedelivered", "true")
	}
	payload, contentType := render(body)
	if q.flag("xml") {
		contentType = "application/xml"
	} else if q.flag("json") {
		contentType = "application/json"
	}
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", strconv.Itoa(len(payload)))
	// XML can be a page, with scripts.
	h.Set("Content-Disposition", "attachment")
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	h.Set("X-Content-Type-Options", "nosniff")

	if _, err := w.Write(payload); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// render gives a body and its type. As with ActiveMQ, a text loses its XML declaration.
func render(body message.Body) (payload []byte, contentType string) {
	switch body.Kind {
	case message.BytesBody:
		return body.Bytes, "application/octet-stream"
	case message.ObjectBody:
		return body.Bytes, "application/x-java-serialized-object"
	case message.MapBody, message.StreamBody:
		return body.Flat(), "application/json"
	}
	if !bytes.HasPrefix(body.Bytes, []byte("<")) {
		return body.Bytes, "text/plain; charset=utf-8"
	}
	if _, rest, found := bytes.Cut(body.Bytes, []byte("?>")); found && body.Bytes[1] == '?' {
		return rest, "application/xml; charset=utf-8"
	}
	return body.Bytes, "application/xml; charset=utf-8"
}

// A property must not pass for a header that a client, a browser or a proxy acts on.
var (
	reservedNames = []string{
		"age", "allow", "connection", "date", "destination", "etag", "expires", "id", "link", "location", "nel", "pragma",
		"refresh", "server", "sourcemap", "te", "trailer", "upgrade", "vary", "via", "warning",
	}
	reservedPrefixes = []string{
		"accept-", "access-control-", "alt-", "attribution-", "authentication-", "cache-", "cdn-", "clear-site-", "content-",
		"critical-", "cross-origin-", "document-policy", "edge-", "expect-", "feature-policy", "keep-alive", "last-modified",
		"origin-", "permissions-", "property-", "proxy-", "public-key-", "referrer-", "report-to", "reporting-", "retry-after",
		"sec-", "server-", "service-worker-", "set-", "speculation-", "strict-", "surrogate-", "timing-", "transfer-",
		"use-as-", "www-", "x-accel-", "x-content-", "x-envoy-", "x-frame-", "x-lighttpd-", "x-litespeed-", "x-reproxy-",
		"x-sendfile", "x-xss-",
	}
)

func headerName(property string) string {
	lower := strings.ToLower(property)
	if slices.Contains(reservedNames, lower) || slices.ContainsFunc(reservedPrefixes, func(p string) bool { return strings.HasPrefix(lower, p) }) {
		property = "property-" + property
	}
	return cmp.Or(escape(property, func(b byte) bool { return httpguts.IsTokenRune(rune(b)) }), "property-")
}

func headerValue(value string) string {
	return escape(value, func(b byte) bool { return ' ' <= b && b <= '~' })
}

// escape writes each byte that is not allowed as %XX.
func escape(text string, allowed func(byte) bool) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for i := range len(text) {
		if allowed(text[i]) {
			escaped.WriteByte(text[i])
		} else {
			fmt.Fprintf(&escaped, "%%%02X", text[i])
		}
	}
	return escaped.String()
}
