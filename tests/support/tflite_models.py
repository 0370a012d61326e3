"""Small TFLite models written in a few lines, and what the LiteRT interpreter makes of them."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema


class LiteNet:
    """`net.ADD(x, y, Add={...})` adds an operator with those options, and gives its output.

    Tensors are `Index`es; other operands are constants. With `stored`, a type and a scale, the
    maps and the weights are quantised.
    """

    class Index(int):
        pass

    def __init__(self, *shape, stored=None):
        self.shape, self.stored, self.rng = shape, stored, np.random.default_rng(0)
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.x = self.map(shape)
        self.graph.inputs = [self.x]

    def tensor(self, dtype, shape=(), scale=None, zero_point=0, axis=0, values=None):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale, parameters.quantizedDimension = np.ravel(scale).tolist(), axis
            parameters.zeroPoint = [zero_point] * np.size(scale)
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(values.astype(dtype).tobytes(), np.uint8)
        self.graph.tensors.append(tensor)
        return self.Index(len(self.graph.tensors) - 1)

    def map(self, shape=()):
        if not self.stored:
            return self.tensor(np.float32, shape)
        dtype, scale = self.stored
        return self.tensor(dtype, shape, scale, np.iinfo(dtype).min + 120)

    def constant(self, value):
        values = np.asarray(value)
        dtype = np.float32 if values.dtype.kind == "f" else np.int32
        return self.tensor(dtype, values.shape, values=values)

    def weights(self, *shape, axis=0):
        """Those of a layer whose output channels lie along `axis`, and its bias."""
        count = shape[axis]
        values = self.rng.normal(size=shape) / np.sqrt(np.prod(shape) / count)
        bias = self.rng.normal(size=count) / 4
        if not self.stored:
            return self.constant(values), self.constant(bias)
        dtype, step = self.stored
        # The first quantised files have one scale for a layer, and a zero point.
        others = tuple(a for a in range(len(shape)) if a != axis or dtype == np.uint8)
        scale, zero_point = abs(values).max(others, keepdims=True) / 120, 125 * (dtype == np.uint8)
        stored, steps = np.rint(values / scale) + zero_point, step * scale.ravel()
        return (
            self.tensor(dtype, shape, scale, int(zero_point), axis * (scale.size > 1), stored),
            self.tensor(np.int32, [count], steps, values=np.rint(bias / steps)),
        )

    def __getattr__(self, kind):
        def add(*operands, outputs=1, into=None, **options):
            code, operator = schema.OperatorCodeT(), schema.OperatorT()
            code.builtinCode = getattr(schema.BuiltinOperator, kind)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            operator.opcodeIndex = len(self.model.operatorCodes)
            operator.inputs = [
                -1 if x is None else x if isinstance(x, self.Index) else self.constant(x)
                for x in operands
            ]
            operator.outputs = [into] if into else [self.map() for _ in range(outputs)]
            for table, fields in options.items():
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
                operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
                assert fields.keys() <= vars(operator.builtinOptions).keys()
                vars(operator.builtinOptions).update(fields)
            self.model.operatorCodes.append(code)
            self.graph.operators.append(operator)
            self.graph.outputs = operator.outputs
            return operator.outputs if outputs > 1 else operator.outputs[0]

        return add

    def conv(self, x, inputs, outputs, kernel=(1, 1), **options):
        options = {"strideH": 1, "strideW": 1} | options
        return self.CONV_2D(x, *self.weights(outputs, *kernel, inputs), Conv2D=options)

    def save(self, folder):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        (folder / "net.tflite").write_bytes(builder.Output())
        return folder / "net.tflite"

    def sample(self):
        return self.rng.normal(size=self.shape).clip(-3, 3).astype(np.float32)


class LiteRT:
    """The interpreter, from real values to real values. Its default kernels vary by processor."""

    def __init__(self, path, kernels="BUILTIN_REF"):
        self._interpreter = interpreter.Interpreter(
            str(path),
            experimental_op_resolver_type=interpreter.OpResolverType[kernels],
            experimental_preserve_all_tensors=kernels != "AUTO",
        )
        self._interpreter.allocate_tensors()
        (self.input,) = self._interpreter.get_input_details()

    def __call__(self, x):
        scale, zero_point = self.input["quantization"]
        x = np.rint(x / np.float32(scale)) + zero_point if scale else x
        self._interpreter.set_tensor(self.input["index"], x.astype(self.input["dtype"]))
        self._interpreter.invoke()
        return {d["name"]: self._real(d) for d in self._interpreter.get_output_details()}

    def logits(self):
        """The last run's input to a softmax that ends the model, and its step."""
        (output,) = self._interpreter.get_output_details()
        details = self._interpreter.get_tensor_details()[output["index"] - 1]
        return self._real(details), details["quantization"][0]

    def _real(self, details):
        scale, zero_point = details["quantization"]
        values = self._interpreter.get_tensor(details["index"]).astype(np.float32)
        return (values - zero_point) * (scale or 1)
