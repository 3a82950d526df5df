package wsn

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// brokerPath is the one that the WSDL gives, which is also CXF's.
const brokerPath = "/wsn/NotificationBroker"

// types has the schemas, so that a client needs to fetch nothing else.
//
//go:embed types.xml
var types string

// describe answers with the WSDL. A client takes the bindings of a subscription or a pull point to its address.
func (q *request) describe() {
	var w strings.Builder
	write := func(format string, arguments ...any) { fmt.Fprintf(&w, format+"\n", arguments...) }
	write(`<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:godwit:wsn" xmlns:tns="urn:godwit:wsn" xmlns:wsnt=%q
 xmlns:Soap11="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:Soap12="http://schemas.xmlsoap.org/wsdl/soap12/">`+"\n%s", wire.Namespace, types)
	ports, byPort := []string{"NotificationBroker", "Subscription", "PullPoint"}, map[string][]operation{}
	for _, o := range operations() {
		byPort[o.port] = append(byPort[o.port], o)
		if o.name != "Notify" || o.at == "" {
			for _, m := range o.messages() {
				write(`<message name=%q><part name="body" element="wsnt:%[1]s"/></message>`, m.name)
			}
		}
	}
	for _, port := range ports {
		write(`<portType name=%q>`, port)
		for _, o := range byPort[port] {
			write(`  <operation name=%q>`, o.name)
			for _, m := range o.messages() {
				write(`    <%s message="tns:%s"/>`, m.direction, m.name)
			}
			write(`  </operation>`)
		}
		write(`</portType>`)
	}
	versions := []string{"Soap11", "Soap12"}
	for _, port := range ports {
		for _, soap := range versions {
			write(`<binding name="%s%s" type="tns:%[1]s"><%[2]s:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>`, port, soap)
			for _, o := range byPort[port] {
				action := wire.NotifyAction
				if o.name != "Notify" {
					action = wire.Action(o.portType, o.name+"Request")
				}
				write(`  <operation name=%q><%s:operation soapAction=%q/>`, o.name, soap, action)
				for _, m := range o.messages() {
					write(`    <%s><%s:body use="literal"/></%[1]s>`, m.direction, soap)
				}
				write(`  </operation>`)
			}
			write(`</binding>`)
		}
	}
	write(`<service name="Godwit">`)
	for _, soap := range versions {
		write(`  <port name=%q binding="tns:NotificationBroker%[1]s"><%[1]s:address location="%s"/></port>`, soap, xmltree.AppendText(nil, q.origin()+brokerPath))
	}
	write("</service>\n</definitions>")
	_ = q.write(http.StatusOK, wire.SOAP11.ContentType(), []byte(w.String())) // A client that has left cannot be told.
}

type wsdlMessage struct{ direction, name string }

func (o operation) messages() []wsdlMessage {
	if o.name == "Notify" {
		return []wsdlMessage{{"input", o.name}}
	}
	return []wsdlMessage{{"input", o.name}, {"output", o.name + "Response"}}
}
