package selector

import (
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
)

const orderDocument = `<order id="7"><item price="5">tea</item><item price="20">r<![CDATA[u]]><!-- -->m</item></order>`

func withBody(kind message.BodyKind, body string) Candidate {
	return Candidate{Message: messagetest.New(message.Content{Body: message.Body{Kind: kind, Bytes: []byte(body)}})}
}

func TestXPathReadsTextAndBytes(t *testing.T) {
	for _, kind := range []message.BodyKind{message.TextBody, message.BytesBody} {
		requireTruth(t, withBody(kind, orderDocument), "", `
			XPATH '/order/item' AND XPATH 'order[@id=7]' AND XPATH '//item[2][text()=''rum'']'
			XPATH 'contains(., "tearum")' AND XPATH 'count(//item) = 2' AND XPATH 'sum(//@price)' AND XPATH 'string(/order/@id)'`, `
			XPATH '/item'
			XPATH '//item[@price > 20]'
			XPATH 'count(//none)'
			XPATH 'string(//none)'`, "")
	}
}

func TestXPathHonoursTheEncodingOfBytesOnly(t *testing.T) {
	const declaration = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	for _, c := range []Candidate{
		withBody(message.BytesBody, declaration+"<a>\xe9</a>"),
		withBody(message.BytesBody, "\uFEFF<a>é</a>"),
		withBody(message.TextBody, declaration+"<a>é</a>"),
		withBody(message.TextBody, "\n<!-- first --><?second?>\n<a>é</a>\n"),
	} {
		requireTruth(t, c, "", `XPATH '/a = "é"'`, "", "")
	}
}

func TestXPathIsFalseOfUnacceptableBodies(t *testing.T) {
	s := mustParse(t, "NOT XPATH '/a'")
	if !s.Matches(withBody(message.ObjectBody, "<a/>")) {
		t.Error("an object body was read as XML")
	}
	for _, body := range []string{
		"", "text", "<a>", "<a></b>", "<a/><a/>", "<a/>text", "<a>&entity;</a>",
		`<!DOCTYPE a [<!ENTITY e SYSTEM "entity.txt">]><a/>`,
		strings.Repeat("<a>", maxDocumentDepth+1) + strings.Repeat("</a>", maxDocumentDepth+1),
		"<a>" + strings.Repeat("x", maxDocumentBytes) + "</a>",
	} {
		if !s.Matches(withBody(message.TextBody, body)) {
			t.Errorf("%.60q was accepted", body)
		}
	}
}

func TestXPathGivesUpAfterTooManySteps(t *testing.T) {
	s := mustParse(t, "XPATH 'count(//b[string(/)]) > 0'")
	for count, want := range map[int]bool{5: true, 5000: false} {
		if got := s.Matches(withBody(message.TextBody, "<a>"+strings.Repeat("<b/>", count)+"text</a>")); got != want {
			t.Errorf("with %d elements got %v", count, got)
		}
	}
}

func TestXPathIsSafeForConcurrentUse(t *testing.T) {
	c := withBody(message.TextBody, orderDocument)
	for _, path := range []string{
		`//item[@price > 10 and contains(., "u")]`, "count(//item) = 2", "(//item)[last()]", "not(//a | //b)",
		`concat(//item[1], "!") = "tea!"`, "//item[position() = 2]/preceding-sibling::item",
	} {
		s := mustParse(t, "XPATH '"+path+"'")
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for range 20 {
					if !s.Matches(c) {
						t.Errorf("%s did not match", s)
					}
				}
			})
		}
		group.Wait()
	}
}
