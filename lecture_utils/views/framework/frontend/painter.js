// Paint the shapes of display_list.py on a canvas.
//
// On the site a shape may also say at which positions of the playback control it is visible:
// `span` has the first and the last, and `from` and `to` have those of each point.

function accumulate(differences, stride = 1) {
  const values = Float64Array.from(differences);
  for (let i = stride; i < values.length; i++) values[i] += values[i - stride];
  return values;
}

// Return a function from the index of a point to whether it is visible.
function getVisibility({ from, to }, position) {
  const [first, last] = [from && accumulate(from), to && accumulate(to)];
  return (i) => !(first?.[i] > position || last?.[i] < position);
}

function buildPath({ points, codes }, isVisible = () => true) {
  const xy = accumulate(points, 2);
  const path = new Path2D();
  for (let i = 0; 2 * i < xy.length; i++) {
    if (!isVisible(i)) continue;
    const code = codes?.[i] ?? "L"; // On an empty path, lineTo only moves.
    if (code === "L") path.lineTo(xy[2 * i], xy[2 * i + 1]);
    else if (code === "M") path.moveTo(xy[2 * i], xy[2 * i + 1]);
    else if (code === "Z") path.closePath();
    else if (code === "Q") path.quadraticCurveTo(...xy.subarray(2 * i, 2 * (++i + 1)));
    else path.bezierCurveTo(...xy.subarray(2 * i, 2 * ((i += 2) + 1)));
  }
  return path;
}

function paintShape(context, shape, position) {
  if (shape.clip) {
    context.beginPath();
    context.rect(...shape.clip);
    context.clip();
  }
  if (shape.fill) context.fillStyle = shape.fill;
  if (shape.stroke) {
    context.strokeStyle = shape.stroke;
    context.lineWidth = shape.width;
    context.lineCap = shape.cap;
    context.lineJoin = shape.join;
    context.lineDashOffset = shape.dashOffset ?? 0;
    context.setLineDash(shape.dash ?? []);
  }
  function paintPath(path) {
    if (shape.fill) context.fill(path);
    if (shape.stroke) context.stroke(path);
  }

  const isVisible = getVisibility(shape, position);
  if (!shape.marker) return paintPath(buildPath(shape, isVisible));
  const marker = buildPath(shape.marker);
  for (let i = 0; 2 * i < shape.points.length; i++) {
    context.translate(shape.points[2 * i], shape.points[2 * i + 1]);
    if (isVisible(i)) paintPath(marker);
  }
}

function paintImage(context, image, [x, y, width, height]) {
  context.scale(1, -1);
  context.drawImage(image, x, -y - height, width, height);
}

// Clear the canvas and paint shapes on it. `images` has the decoded image of each URL.
function paintShapes(canvas, [left, bottom, width, height], shapes, position, images) {
  const context = canvas.getContext("2d");
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.scale(canvas.width / width, -canvas.height / height);
  context.translate(-left, -bottom - height);
  for (const shape of shapes) {
    if (position < shape.span?.[0] || position > shape.span?.[1]) continue;
    context.save();
    if (shape.image) paintImage(context, images.get(shape.image), shape.box);
    else paintShape(context, shape, position);
    context.restore();
  }
}
