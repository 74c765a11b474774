#!/usr/bin/env python3
"""Times YuNet in ONNX Runtime on one CPU thread, or in PyTorch in half precision as a CUDA graph.

The peers run the network alone, without its landmark outputs, at the sizes that cudafacedetect uses. They do not scale,
convert or normalise the frame, and do not decode the boxes. Needs the package onnx, and onnxruntime or torch.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import onnx  # type: ignore[import-not-found]

# The height and width of each pyramid level, by the frame size in bench-faces' rows.
LEVEL_SIZES = {"640x384": [(384, 640), (96, 160)], "1920x1080": [(768, 1344), (192, 352)]}
OUTPUTS = [f"{prefix}_{stride}" for prefix in ("cls", "obj", "bbox") for stride in (8, 16, 32)]
REPETITION_COUNT = 5


def measure_median_us(call: Callable[[], object], batch_size: int, synchronize: Callable[[], object]) -> float:
    """Returns the time of one call: the median over batches, after a warm-up batch."""
    times = []
    for _ in range(1 + REPETITION_COUNT):
        start = time.perf_counter()
        for _ in range(batch_size):
            call()
        synchronize()
        times.append(1e6 * (time.perf_counter() - start) / batch_size)
    return statistics.median(times[1:])


def time_onnx_runtime(model: Any, sizes: list[tuple[int, int]]) -> float:
    import numpy  # type: ignore[import-not-found]
    import onnxruntime  # type: ignore[import-not-found]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    images = [numpy.random.default_rng(0).uniform(0, 255, (1, 3, *size)).astype("float32") for size in sizes]
    return measure_median_us(lambda: [session.run(None, {"input": image}) for image in images], 10, lambda: None)


def time_pytorch(model: Any, sizes: list[tuple[int, int]]) -> float:
    """Returns the time of the faster memory format."""
    import torch  # type: ignore[import-not-found]

    functional = torch.nn.functional
    operators = {
        "Relu": torch.relu_,
        "Sigmoid": torch.sigmoid,
        "Add": torch.add,
        "MaxPool": lambda tensor: functional.max_pool2d(tensor, 2),
        "Resize": lambda tensor, *_: functional.interpolate(tensor, scale_factor=2),
    }

    def run_network(values: dict[str, Any]) -> None:
        for node in model.graph.node:
            operands = [values.get(name) for name in node.input]
            attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
            if node.op_type == "Conv":
                result = functional.conv2d(
                    *operands, attributes["strides"], attributes["pads"][:2], groups=attributes["group"]
                )
            else:
                # The other operators only change the shape.
                result = operators.get(node.op_type, lambda tensor, *_: tensor)(*operands)
            values[node.output[0]] = result

    def upload(tensor: Any, memory_format: Any) -> Any:
        halves = tensor.cuda().half()
        return halves.contiguous(memory_format=memory_format) if halves.dim() == 4 else halves

    torch.backends.cudnn.benchmark = True
    constants = {item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in model.graph.initializer}
    times = []
    for memory_format in (torch.contiguous_format, torch.channels_last):
        convert = functools.partial(upload, memory_format=memory_format)
        weights = {name: convert(tensor) for name, tensor in constants.items()}
        inputs = [weights | {"input": convert(255 * torch.rand(1, 3, *size))} for size in sizes]
        for values in inputs:
            run_network(values)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for values in inputs:
                run_network(values)
        times.append(measure_median_us(graph.replay, 40, torch.cuda.synchronize))
    return min(times)


def main() -> None:
    peers = {"onnxruntime": time_onnx_runtime, "pytorch": time_pytorch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("model", help="the path of yunet_n_dynamic.onnx")
    parser.add_argument("size", choices=LEVEL_SIZES)
    arguments = parser.parse_args()
    model = onnx.shape_inference.infer_shapes(onnx.load(arguments.model))
    model = onnx.utils.Extractor(model).extract_model(["input"], OUTPUTS)
    print(f"{arguments.peer} {arguments.size}: {peers[arguments.peer](model, LEVEL_SIZES[arguments.size]):.1f} us")


if __name__ == "__main__":
    main()
