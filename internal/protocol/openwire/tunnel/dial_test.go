package tunnel

import (
	"encoding/binary"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func answerOf(text string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

const refusalText = `<org.apache.activemq.command.ExceptionResponse><exception class="jakarta.jms.ResourceAllocationException">
	<detailMessage>full</detailMessage></exception></org.apache.activemq.command.ExceptionResponse>`

func TestABrokersExceptionKeepsItsClass(t *testing.T) {
	frame, err := frameOfAnswer(answerOf(refusalText))
	if err != nil {
		t.Fatal(err)
	}
	command, err := new(wire.Decoder).Decode(frame[wire.PrefixBytes:], false, wire.NewestVersion, 0)
	if response, ok := command.(*wire.ExceptionResponse); !ok || response.Exception.Class != "jakarta.jms.ResourceAllocationException" {
		t.Errorf("got %+v and %v", command, err)
	}
}

func FuzzAnAnswerIsAWholeFrame(f *testing.F) {
	f.Add(answerOf(refusalText))
	f.Add([]byte(nothing))
	f.Fuzz(func(t *testing.T, answer []byte) {
		frame, err := frameOfAnswer(answer)
		if size, _ := wire.FrameBytes(frame, 1<<30); err == nil && frame != nil && size != len(frame) {
			t.Errorf("%q is not whole", frame)
		}
	})
}
