package config

import "testing"

func TestOneOfSeveralBrokersIsChosenByItsNameOrID(t *testing.T) {
	file := files{"activemq.xml": `<beans><broker brokerName="${none:east}"/>
		<broker id="second" brokerName="west" plugins="#own"/>
		<broker/><statisticsBrokerPlugin id="own"/></beans>`}.write(t)
	choose := func(name string) Result {
		return Load(Source{File: file, Defines: map[string]string{brokerChoice: name}})
	}
	for name, want := range map[string]string{"east": "east", "west": "west", "second": "west", "localhost": "localhost"} {
		expectEqual(t, accepted(t, choose(name)).Broker.Name, want)
	}
	expectFindings(t, choose("east").Ignored, "2 broker: .*chooses another", "3 broker: .*chooses another")
	expectFindings(t, choose("north").Refused, `1 beans: .*"north"`)
	expectFindings(t, Load(Source{File: file}).Refused, "2 broker: .*-D godwit.broker=NAME")
}
