import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from support import ROOT, SHARED, weights
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.overrides import Override, override_layers
from wmmd_caffe_compat.formats.text import parse_prototxt, read_prototxt
from wmmd_caffe_compat.formats.weights import SavedLayer, write_weights


def test_the_generated_module_is_up_to_date():
    source = "wmmd_caffe_compat/formats/caffe.proto"
    command = ["-m", "grpc_tools.protoc", f"-I{ROOT}", "--descriptor_set_out=set", ROOT / source]
    subprocess.run([sys.executable, *command], check=True)

    def normalized(messages):
        for message in messages:
            for field in message.field:
                field.ClearField("json_name")
                if field.type == field.TYPE_FLOAT and field.default_value:
                    # Compilers differ in how many digits they write for the same float.
                    field.default_value = str(np.float32(field.default_value))
            normalized(message.nested_type)
        return list(messages)

    fresh = FileDescriptorSet.FromString(Path("set").read_bytes()).file[0]
    committed = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    assert normalized(fresh.message_type) == normalized(committed.message_type)


@pytest.mark.shared
def test_stock_fields_keep_their_numbers_and_additions_keep_clear():
    rows = [
        line.split("\t") for line in (SHARED / "spec/caffe-fields.tsv").read_text().splitlines()
    ]
    stock = {(x[1], x[2]): int(x[3]) for x in rows if x[0] == "bvlc" and x[4] != "enum value"}
    for message in {message for message, _ in stock}:
        for field in pb.DESCRIPTOR.message_types_by_name[message].fields:
            assert field.number == stock.pop((message, field.name), max(field.number, 9000))
    assert not stock


def test_text_as_people_write_it():
    text = (
        b"\xef\xbb\xbf# \xd1\xb5\xc1\xb7 in GBK\r\nname: 'a' \"b\";\r\n"
        b"layer: < loss_weight: [2.f, 1], image_data_param { shuffle: True } >\r\n"
    )
    Path("net.prototxt").write_bytes(text)
    net = read_prototxt(Path("net.prototxt"), pb.NetParameter)
    assert (net.name, list(net.layer[0].loss_weight)) == ("ab", [2, 1])
    assert net.layer[0].image_data_param.shuffle


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: 'a'\nname: 'b'", "^f:2:.*multiple"),
        ("layer {\n name: 'a'\n", "^f:2"),
        ("layer { name: 'a' }\nlayer { phase: SOON }", "^f:2:.*SOON"),
        (
            "layer { foo_param { a: 1 } name: 'a' }\nlayer { botom: 'x' }",
            "line 1: field 'foo_param' in layer 'a'\n.*line 2.*'bottom'",
        ),
        ("name: ${model}", r"template; fill in \$\{model\}"),
        ("a {" * 5000, "nest over"),
    ],
)
def test_faults_in_text_name_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_prototxt(text, pb.NetParameter, "f")


def test_overrides_reach_layers_with_odd_names_and_lists():
    net = parse_prototxt(
        "layer { name: 'a' } layer { name: 'a.b/c' param {} param {} bottom: 'x' }", pb.NetParameter
    )
    settings = ["a.b/c.param.decay_mult=0", "a.b/c.param[1].lr_mult=2", 'a.b/c.bottom=p q,é"']
    override_layers([net], map(Override.parse, settings))
    assert [(x.lr_mult, x.decay_mult) for x in net.layer[1].param] == [(1, 0), (2, 0)]
    assert net.layer[1].bottom == ["p q", 'é"']


@pytest.mark.parametrize("name", ["w.caffemodel", "w.caffemodel.h5"])
def test_weights_round_trip(name):
    rng = np.random.default_rng(0)
    blobs = [rng.standard_normal(shape, np.float32) for shape in [(), (3,), (2, 1, 3, 2, 2)]]
    write_weights(name, "net", [SavedLayer(pb.LayerParameter(name="a/é"), blobs)])
    for index, blob in enumerate(blobs):
        np.testing.assert_array_equal(weights(name)["a/é", index], blob, strict=True)


def test_written_weights_parse_with_the_full_schema():
    write_weights("w", "net", [SavedLayer(pb.LayerParameter(name="a", type="Bias"), [np.ones(2)])])
    (layer,) = pb.NetParameter.FromString(Path("w").read_bytes()).layer
    assert (layer.type, layer.blobs[0].shape.dim, layer.blobs[0].data) == ("Bias", [2], [1, 1])


def test_doubles_and_unpacked_floats_are_read():
    def field(number, body):
        return number + bytes([len(body)]) + body

    shape = pb.BlobProto(shape={"dim": [1]}).SerializeToString()
    unpacked = field(b"\x3a", shape + b"\x2d" + np.float32(3).tobytes())
    doubles = pb.LayerParameter(
        name="a", blobs=[{"shape": {"dim": [1]}, "data": [1], "double_data": [2]}]
    )
    Path("w").write_bytes(field(b"\xa2\x06", doubles.SerializeToString() + unpacked))
    assert [blob.item() for blob in weights("w").values()] == [2, 3]


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_comment_ends_with_any_line_ending(ending):
    Path("s").write_bytes(f"# comment{ending}max_iter: 7{ending}".encode())
    assert read_prototxt(Path("s"), pb.SolverParameter).max_iter == 7
