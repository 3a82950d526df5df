package wsn_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/protocol/wsn"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	atBroker = "/wsn/NotificationBroker"
	dialects = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
	opening  = `<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:n="http://docs.oasis-open.org/wsn/b-2"` +
		` xmlns:a="http://www.w3.org/2005/08/addressing" xmlns:shop="http://shop.example/v1">`
	patience = 30 * time.Second
)

// fixture is a server with a wsn connector, and a consumer whose path /in may be pushed to.
type fixture struct {
	*servertest.Server
	options server.Options
	// user, unless it is empty, logs in with the same password.
	user     string
	consumer *httptest.Server
	pushes   chan push
}

// push is a request to the consumer, which waits for its status.
type push struct {
	*http.Request
	body   string
	status chan<- int
}

func start(t *testing.T, changes ...func(*server.Options)) *fixture {
	t.Parallel()
	return launch(t, changes...)
}

func launch(t testing.TB, changes ...func(*server.Options)) *fixture {
	f := &fixture{pushes: make(chan push, 16)}
	f.consumer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A part fails the test.
		status := make(chan int, 1)
		f.pushes <- push{r, string(body), status}
		select {
		case code := <-status:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(f.consumer.Close)
	f.Server = servertest.Start(t, func(options *server.Options) {
		c := server.DefaultConnector()
		c.Name, c.Scheme, c.Listen.Address = "soap", "wsn", "127.0.0.1:0"
		own := wsn.DefaultOptions()
		c.Own = &own
		own.Consumers = []wsn.Address{testkit.Must(wsn.ParseAddress(f.inbox()))}
		options.Connectors = append(options.Connectors, c)
		for _, change := range changes {
			change(options)
		}
		f.options = *options
	})
	return f
}

func with(change func(*wsn.Options)) func(*server.Options) {
	return func(options *server.Options) {
		own := *options.Connectors[1].Own.(*wsn.Options)
		change(&own)
		options.Connectors[1].Own = &own
	}
}

func (f *fixture) restart(changes ...func(*server.Options)) {
	f.Stop()
	f.options.Connectors = slices.Clone(f.options.Connectors)
	for _, change := range changes {
		change(&f.options)
	}
	f.Server = servertest.Start(f.TB, func(options *server.Options) { *options = f.options })
}

func (f *fixture) inbox() string { return f.consumer.URL + "/in" }

func (f *fixture) url(path string) string {
	return strings.NewReplacer("wsn+ssl:", "https:", "wsn:", "http:").Replace(f.URLs()[1]) + path
}

// post sends any text. A header is "name:value".
func (f *fixture) post(path, text string, headers ...string) (int, string) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, f.url(path), strings.NewReader(text))
	f.Must(err)
	request.Header.Set("Content-Type", "text/xml")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Set(name, value)
	}
	if f.user != "" {
		request.SetBasicAuth(f.user, f.user)
	}
	response, err := f.Client.Do(request)
	f.Must(err)
	defer func() { f.Must(response.Body.Close()) }()
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

func envelope(operation, contents string) string {
	return fmt.Sprintf("%s<e:Body><n:%s>%s</n:%[2]s></e:Body></e:Envelope>", opening, operation, contents)
}

func (f *fixture) call(path, operation, contents string) string {
	f.Helper()
	status, answer := f.post(path, envelope(operation, contents))
	if status/100 != 2 {
		f.Fatalf("%s got %d %s", operation, status, answer)
	}
	return answer
}

func (f *fixture) refused(fault, path, operation, contents string) {
	f.Helper()
	if status, answer := f.post(path, envelope(operation, contents)); status != http.StatusInternalServerError || !strings.Contains(answer, ":"+fault+" ") {
		f.Errorf("%s with %.200s got %d %s, and not %s", operation, contents, status, answer, fault)
	}
}

var (
	resourcePath = regexp.MustCompile(`/wsn/\w+/\w+`)
	payloadText  = regexp.MustCompile(`>([^<>]*)</(?:item|Text|Bytes)>`)
)

func subscription(consumer, topic string, filters ...string) string {
	return fmt.Sprintf("<n:ConsumerReference><a:Address>%s</a:Address></n:ConsumerReference><n:Filter>%s%s</n:Filter>", consumer,
		fmt.Sprintf(`<n:TopicExpression Dialect="%sFull">%s</n:TopicExpression>`, dialects, topic), strings.Join(filters, ""))
}

func content(xpath string) string {
	return `<n:MessageContent Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">` + xpath + `</n:MessageContent>`
}

// subscribe returns the subscription's path. An empty consumer is the fixture's.
func (f *fixture) subscribe(consumer, topic string, filters ...string) string {
	f.Helper()
	return resourcePath.FindString(f.call(atBroker, "Subscribe", subscription(cmp.Or(consumer, f.inbox()), topic, filters...)))
}

func (f *fixture) pullPoint() string {
	f.Helper()
	return resourcePath.FindString(f.call(atBroker, "CreatePullPoint", ""))
}

func topicOf(path string) string {
	return fmt.Sprintf(`<n:Topic Dialect="%sConcrete">%s</n:Topic>`, dialects, path)
}

func notifications(topic string, texts ...string) (contents string) {
	for _, text := range texts {
		contents += "<n:NotificationMessage>" + topicOf(topic) + "<n:Message><item>" + text + "</item></n:Message></n:NotificationMessage>"
	}
	return contents
}

func (f *fixture) notify(topic string, texts ...string) {
	f.Helper()
	f.call(atBroker, "Notify", notifications(topic, texts...))
}

func textsOf(answer string) (texts []string) {
	for _, match := range payloadText.FindAllStringSubmatch(answer, -1) {
		texts = append(texts, match[1])
	}
	return texts
}

func (f *fixture) nextPush() push {
	f.Helper()
	select {
	case p := <-f.pushes:
		return p
	case <-time.After(patience):
		f.Fatal("nothing was pushed")
		return push{}
	}
}

// expectPushed takes pushes until it has as many texts, and returns the last.
func (f *fixture) expectPushed(want ...string) (last push) {
	f.Helper()
	var got []string
	for len(got) < len(want) {
		last = f.nextPush()
		got = append(got, textsOf(last.body)...)
		last.status <- http.StatusAccepted
	}
	f.same(got, want)
	return last
}

func (f *fixture) expectPulled(point string, want ...string) {
	f.Helper()
	var got []string
	testkit.Await(f, "the pull point has the messages", func() bool {
		got = append(got, textsOf(f.call(point, "GetMessages", ""))...)
		return len(got) >= len(want)
	})
	f.same(got, want)
}

func (f *fixture) same(got, want []string) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("got %q, and not %q", got, want)
	}
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%s is not in %s", part, text)
		}
	}
}
