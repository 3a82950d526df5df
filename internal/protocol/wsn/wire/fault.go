package wire

import (
	"fmt"
	"net/http"
	"time"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// Code says whose fault a refusal is.
type Code uint8

// The codes, by their names in SOAP 1.2.
const (
	Sender Code = iota
	Receiver
	MustUnderstand
	VersionMismatch
)

// The faults that are not in WS-BaseNotification's own namespace, and so have a prefix.
const (
	BaseFault            = "bf:BaseFault"
	ResourceUnknownFault = "r:ResourceUnknownFault"
)

// Fault is a refusal.
type Fault struct {
	Code Code
	// Name is that of the element in the detail, which is left out if it is empty.
	Name   string
	Reason string
	// more holds the elements that the fault's type adds to those of WS-BaseFaults.
	more []byte
}

// Refuse returns a fault of the sender's.
func Refuse(name, format string, arguments ...any) *Fault {
	return &Fault{Name: name, Reason: fmt.Sprintf(format, arguments...)}
}

func (f *Fault) Error() string { return f.Reason }

// naming adds an element whose text is the name of another.
func (f *Fault) naming(name string, e *xmltree.Element) *Fault {
	if !isDeclarable(e.Space) {
		f.more = appendText(f.more, "wsnt:"+name, e.Local)
	} else {
		f.more = fmt.Appendf(f.more, `<wsnt:%s xmlns:q="%s">q:%s</wsnt:%[1]s>`, name, xmltree.AppendText(nil, e.Space), e.Local)
	}
	return f
}

// Refusal returns the HTTP status and the envelope that answer the request with a fault.
func (r *Request) Refusal(f *Fault, now time.Time) (status int, envelope []byte) {
	reason := xmltree.AppendText(nil, fmt.Sprintf("%.500s", f.Reason))
	var detail []byte
	if name := f.Name; name != "" {
		if name != BaseFault && name != ResourceUnknownFault {
			name = "wsnt:" + name
		}
		detail = appendElement(nil, r.Version.choose("detail", "s:Detail"), fmt.Appendf(nil,
			`<%s xmlns:bf="http://docs.oasis-open.org/wsrf/bf-2" xmlns:r="http://docs.oasis-open.org/wsrf/r-2">%s%s%s</%[1]s>`,
			name, appendTime(nil, "bf:Timestamp", now), appendElement(nil, "bf:Description", reason), f.more))
	}
	code := [...]string{r.Version.choose("Client", "Sender"), r.Version.choose("Server", "Receiver"), "MustUnderstand", "VersionMismatch"}[f.Code]
	form := r.Version.choose(`<s:Fault><faultcode>s:%s</faultcode><faultstring>%s</faultstring>%s</s:Fault>`,
		`<s:Fault><s:Code><s:Value>s:%s</s:Value></s:Code><s:Reason><s:Text xml:lang="en">%s</s:Text></s:Reason>%s</s:Fault>`)
	status = http.StatusInternalServerError
	if r.Version == SOAP12 && f.Code == Sender {
		status = http.StatusBadRequest
	}
	return status, r.Version.Envelope(r.header("http://docs.oasis-open.org/wsn/fault"), fmt.Appendf(nil, form, code, reason, detail))
}
